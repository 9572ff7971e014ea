#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "test/actors/simulation/node.hpp"

namespace troupe::test::simulation {

/// Three to five nodes with one endpoint, laid out by the seed. At each step one actor of any node
/// that is awake, picked by the seed, handles one message.
class simulated_cluster : public outside_world {
public:
  explicit simulated_cluster(std::uint64_t seed);

  void pass(duration span);
  /// Stops in the middle of whatever the actors are doing.
  void take_steps(std::size_t count);

  /// Passes time until `obstacle` returns no text. After `limit`, that text is a violation.
  void await(duration limit, const std::function<std::string()>& obstacle);

  /// Null if none fits.
  node* pick_node(const std::function<bool(node&)>& fits);
  /// One that takes requests, or null.
  front_door* pick_door();

  std::deque<node> nodes;
  /// The highest version of the state that an operator has been told is stored.
  std::uint64_t acknowledged_version = 0;

private:
  void step(time_point limit);

  /// For each node, the actors that have a message.
  std::vector<std::size_t> ready_;
};

} // namespace troupe::test::simulation

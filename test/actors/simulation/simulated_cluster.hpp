#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "test/actors/simulation/node.hpp"

namespace troupe::test::simulation {

/// Nodes with one endpoint. At each step one actor of any node that is awake, picked by the seed,
/// handles one message.
class simulated_cluster : public outside_world {
public:
  explicit simulated_cluster(std::uint64_t seed);

  /// As the cluster's file has it. Change it only before time passes.
  [[nodiscard]] config::endpoint_settings& endpoint() { return file.endpoints.front(); }
  /// Names it by its place, and does not start it.
  node& add_node(bool is_controller, bool is_ingress, config::label_set labels = {});

  void pass(duration span);
  /// Stops in the middle of whatever the actors are doing.
  void take_steps(std::size_t count);

  /// Passes time until `obstacle` returns no text. After `limit`, that text is a violation.
  void await(duration limit, const std::function<std::string()>& obstacle);
  /// Until every request has ended.
  void await_answers(duration limit);

  /// As an operator would, through any ingress.
  void command(cluster::state_command wish);

  /// Null if none fits.
  node* pick_node(const std::function<bool(node&)>& fits);
  /// One that takes requests, or null.
  front_door* pick_door();

  [[nodiscard]] node& node_named(const std::string& name);
  /// Of all nodes that are up, frozen ones included.
  [[nodiscard]] std::vector<simulated_process*> live_workers();
  /// Null if none lives.
  [[nodiscard]] simulated_process* find_worker(const engine::kv_peer& name);

  std::deque<node> nodes;
  /// The highest version of the state that an operator has been told is stored.
  std::uint64_t acknowledged_version = 0;

private:
  void step(time_point limit);

  /// For each node, the actors that have a message.
  std::vector<std::size_t> ready_;
};

} // namespace troupe::test::simulation

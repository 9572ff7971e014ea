#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "actors/node_agent/worker_launcher.hpp"
#include "test/actors/simulation/clients.hpp"
#include "test/support/simulated_process.hpp"

namespace troupe::test {
struct simulated_machine;
} // namespace troupe::test

namespace troupe::test::simulation {

/// The simulated workers of one run of a node. Each talks to its link through a tap, which notes
/// the sequences that the worker holds, and the work that it does for requests that are over.
class workers {
public:
  /// One for each worker: the worker and its tap.
  static constexpr std::size_t actors_each = 2;

  /// For the endpoint. It sets the pace of steps, and makes poison work.
  static std::map<std::string, std::string> environment();

  workers(timeline& time, const clients& audience, std::string node,
          std::shared_ptr<simulated_site> site);
  workers(const workers&) = delete;
  workers& operator=(const workers&) = delete;
  ~workers();

  std::unique_ptr<actors::launched_worker> launch(actors::launch_request request);

  // These two pick a live worker, if there is one.
  void kill_one();
  void freeze_one();

  /// Frozen ones included.
  [[nodiscard]] std::vector<simulated_process*> alive() const;
  [[nodiscard]] std::size_t sequences() const { return sequences_; }

private:
  class tap;

  timeline& time_;
  const clients& clients_;
  std::unique_ptr<simulated_machine> machine_;
  std::size_t sequences_ = 0;
};

} // namespace troupe::test::simulation

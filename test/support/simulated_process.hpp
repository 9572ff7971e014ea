#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "actors/node_agent/worker_launcher.hpp"
#include "engine/device/step_batch.hpp"
#include "engine/exchange/transfer_terms.hpp"
#include "engine/types/replica.hpp"
#include "test/support/simulated_mover.hpp"

namespace troupe::test {

struct simulated_job {
  std::function<void()> run;
};

} // namespace troupe::test

TROUPE_LOCAL_MESSAGE(troupe::test::simulated_job)

namespace troupe::test {

struct simulated_process;

/// Called in the midst of a worker's turn. They may kill or freeze any worker.
struct worker_hooks {
  static constexpr auto ignore = [](const auto&... /*details*/) {};

  std::function<void(simulated_process&, const engine::sequence_request&)> on_submit = ignore;
  /// As the step begins.
  std::function<void(simulated_process&, const engine::step_batch&)> on_step = ignore;
  std::function<void(simulated_process&, engine::transfer_stage, std::span<const engine::token_id>)>
      on_stage = ignore;
};

/// What the simulated workers of all nodes share.
struct simulated_site {
  std::shared_ptr<simulated_fabric> fabric = std::make_shared<simulated_fabric>();
  /// In each pool.
  std::uint32_t kv_blocks = 64;
  worker_hooks hooks;
  /// What workers report once they have loaded. It does not change how long their steps take.
  std::optional<engine::step_costs> costs;
};

/// What a test can see of a simulated worker, and do to it, from outside.
struct simulated_process {
  engine::kv_peer name;
  actors::launch_request request;
  std::shared_ptr<simulated_site> site;
  caf::actor_addr actor;
  /// Its messages wait for `thaw`.
  bool is_frozen = false;
  bool has_exited = false;
  /// As it has last reported them.
  engine::replica_load load;
  engine::kv_status kv;
  /// Those of whose loss its node has told it.
  std::vector<engine::kv_peer> lost_peers;

  void exit(transport::process_end end) {
    if (!std::exchange(has_exited, true)) {
      if (const auto running = caf::actor_cast<caf::actor>(actor)) {
        caf::anon_send_exit(running, caf::exit_reason::kill);
      }
      std::exchange(request, {}).on_exit(std::move(end));
    }
  }

  void kill() { exit({"was killed by SIGKILL", false}); }

  void thaw() {
    is_frozen = false;
    if (const auto running = caf::actor_cast<caf::actor>(actor)) {
      caf::anon_send(running, simulated_job{[] {}});
    }
  }
};

} // namespace troupe::test

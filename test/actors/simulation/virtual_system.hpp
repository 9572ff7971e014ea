#pragma once

#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>

#include "actors/framework/caf.hpp"

namespace troupe::test::simulation {

/// An actor system whose actors and clock move only when `scheduler` is told to move them.
struct virtual_system {
  struct quiet_config : caf::actor_system_config {
    quiet_config() {
      set("scheduler.policy", caf::atom("testing"));
      set("logger.inline-output", true);
      set("logger.file-verbosity", caf::atom("quiet"));
      set("logger.console-verbosity", caf::atom("quiet"));
    }
  };

  /// An actor that has leaked must not hang the test.
  virtual_system() { system.await_actors_before_shutdown(false); }
  virtual_system(const virtual_system&) = delete;
  virtual_system& operator=(const virtual_system&) = delete;
  ~virtual_system() { scheduler.clock().cancel_all(); }

  quiet_config config;
  caf::actor_system system{config};
  caf::scheduler::test_coordinator& scheduler =
      dynamic_cast<caf::scheduler::test_coordinator&>(system.scheduler());
};

} // namespace troupe::test::simulation

#pragma once

#include <cstdint>
#include <memory>

#include "actors/framework/caf.hpp"

namespace troupe::actors {

/// An actor system for a process whose cores belong to a model. It uses no CPU while idle, and
/// reads no configuration file. Its destructor waits for every actor to end.
class runtime {
public:
  explicit runtime(std::uint32_t threads);
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;
  ~runtime();

  [[nodiscard]] caf::actor_system& system() { return system_; }

private:
  std::unique_ptr<caf::actor_system_config> config_;
  caf::actor_system system_;
};

} // namespace troupe::actors

#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "actors/controller/protocol.hpp"
#include "actors/membership/report_use.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/scaler/protocol.hpp"
#include "actors/scaler/scaling_archive.hpp"

namespace troupe::actors {

struct scaler_settings {
  config::machine_settings machines;
  std::shared_ptr<scaling_archive> archive;
  std::function<std::chrono::milliseconds()> unix_time;
  address<accepts<scaling_advised, propose_change>> controller;
  address<accepts<report_scaling>> membership;
  address<event_sink> recorder;
};

scaler_actor spawn_scaler(caf::actor_system& system, scaler_settings settings);

} // namespace troupe::actors

#pragma once

#include <functional>
#include <memory>

#include "actors/framework/address.hpp"
#include "actors/gpu_watcher/protocol.hpp"
#include "actors/membership/report_use.hpp"
#include "actors/recorder/protocol.hpp"
#include "cluster/health/gpu_judge.hpp"

namespace troupe::actors {

struct gpu_watcher_settings {
  /// It outlasts the watcher's restarts.
  std::shared_ptr<cluster::gpu_judge> judge;
  /// May block.
  std::function<engine::gpu_inventory()> read;
  address<accepts<report_gpus>> membership;
  address<event_sink> recorder;
};

/// Reads the node's GPUs each second, on a thread of its own, and keeps their part of its status.
gpu_watcher_actor spawn_gpu_watcher(caf::actor_system& system, gpu_watcher_settings settings);

} // namespace troupe::actors

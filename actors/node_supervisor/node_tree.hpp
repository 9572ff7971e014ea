#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "actors/ingress/protocol.hpp"
#include "actors/membership/protocol.hpp"
#include "actors/model_library/model_library.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "actors/node_supervisor/node_setup.hpp"
#include "actors/replica_manager/protocol.hpp"
#include "transport/otlp/settings.hpp"

namespace troupe::actors {

/// The child of the root that holds the store and the controller.
inline constexpr const char* control_branch = "control";

struct node_stand_ins;

/// What a node takes from its process and its machine.
struct node_surroundings {
  cluster::machine_capacity capacity;
  std::int32_t pid = 0;
  /// Any thread may call it.
  std::function<std::uint64_t()> random;
  model_fetcher fetch_model;
  /// Null if the node shares no files. It outlives the actors.
  model_exchange* exchange = nullptr;
  worker_launcher launch_worker;
  /// Null but in virtual time.
  std::shared_ptr<const node_stand_ins> stand_ins;
  /// Called only if `capacity` has some.
  std::function<engine::gpu_inventory()> read_gpus;
  transport::otlp::settings otlp;
};

/// A node's actors, declared and wired to each other but not yet started.
struct node_tree {
  supervisor_settings root;
  address<membership_actor> membership;
  address<replica_manager_actor> replica_manager;
};

node_tree declare_node_tree(const node_setup& setup, const node_surroundings& surroundings,
                            const address<ingress_parent::extend_with<view_watcher>>& parent);

} // namespace troupe::actors

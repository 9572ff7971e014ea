#include "actors/node_supervisor/node_tree.hpp"

#include "actors/accounts/accounts.hpp"
#include "actors/admin_desk/admin_desk.hpp"
#include "actors/controller/controller.hpp"
#include "actors/gpu_watcher/gpu_watcher.hpp"
#include "actors/ingress/ingress.hpp"
#include "actors/kv_courier/kv_courier.hpp"
#include "actors/membership/membership.hpp"
#include "actors/metrics_port/metrics_port.hpp"
#include "actors/metrics_pusher/metrics_pusher.hpp"
#include "actors/node_agent/node_agent.hpp"
#include "actors/node_supervisor/node_stand_ins.hpp"
#include "actors/peer_network/peer_network.hpp"
#include "actors/recorder/recorder.hpp"
#include "actors/relay/relay.hpp"
#include "actors/replica_manager/replica_manager.hpp"
#include "actors/router_shard/router_shard.hpp"
#include "actors/scaler/scaler.hpp"
#include "actors/sharder/sharder.hpp"
#include "actors/store_keeper/etcd_keeper.hpp"
#include "actors/store_keeper/store_keeper.hpp"
#include "actors/store_keeper/volatile_keeper.hpp"
#include "cluster/membership/seed_state.hpp"

namespace troupe::actors {
namespace {

using cluster::restart_strategy;

/// A leaf that `spawn` makes from a copy of `settings` each time.
template <class Handle, class Settings>
child_spec leaf(const std::string& name, const address<Handle>& place,
                std::function<Handle(caf::actor_system&, Settings)> spawn,
                std::type_identity_t<Settings> settings) {
  return {
      .name = name,
      .start =
          [spawn = std::move(spawn), settings = std::move(settings)](caf::actor_system& system) {
            return caf::actor_cast<caf::actor>(spawn(system, settings));
          },
      .slot = place.slot()};
}

template <class Handle, class Settings>
child_spec leaf(const std::string& name, const address<Handle>& place,
                Handle (*spawn)(caf::actor_system&, Settings), Settings settings) {
  return leaf(name, place, std::function(spawn), std::move(settings));
}

class tree_builder {
public:
  tree_builder(const node_setup& setup, const node_surroundings& surroundings,
               address<ingress_parent::extend_with<view_watcher>> parent)
      : setup_(setup), surroundings_(surroundings), parent_(std::move(parent)) {}

  [[nodiscard]] node_tree build() const {
    child_spec root{.children = {recorder(), network(), membership(), library(), workers()}};
    if (has_gpus()) {
      root.children.push_back(gpu_watcher());
    }
    root.children.push_back(relay());
    root.children.push_back(courier());
    root.children.push_back(admin_desk());
    root.children.push_back(sharder());
    if (setup_.http_listener) {
      root.children.push_back(accounts());
      root.children.push_back(router());
      root.children.push_back(ingress());
    } else if (setup_.admin_listener) {
      root.children.push_back(
          leaf("metrics_port", metrics_, spawn_metrics_port,
               {setup_.admin_listener, setup_.https, {books_, &books_->metrics()}}));
    }
    if (surroundings_.otlp.metrics) {
      root.children.push_back(leaf("metrics_pusher", pusher_, spawn_metrics_pusher,
                                   {books_, surroundings_.otlp.metrics_interval}));
    }
    if (setup_.self.controller) {
      // Apart from the controller, so that the quorum outlasts its failures and the node's drain.
      if (setup_.state_dir && site().kind() == transport::store::store_kind::own_etcd) {
        root.children.push_back(etcd());
      }
      root.children.push_back(control());
    }
    return {{"node", std::move(root), tree_, recorder_, membership_}, membership_, manager_};
  }

private:
  [[nodiscard]] child_spec recorder() const {
    return leaf("recorder", recorder_, spawn_recorder,
                {setup_.self.name, events_, network_, wall_clock()});
  }

  [[nodiscard]] std::function<std::chrono::milliseconds()> wall_clock() const {
    return stand_ins_ ? stand_ins_->unix_time : unix_time_now;
  }

  [[nodiscard]] child_spec network() const {
    std::map<channel, address<peer_listener>> listeners{
        {channel::membership, membership_}, {channel::relay, relay_}, {channel::admin, desk_},
        {channel::events, recorder_},       {channel::kv, courier_},  {channel::shards, sharder_},
        {channel::models, library_}};
    if (setup_.http_listener) {
      listeners.emplace(channel::accounts, accounts_);
    }
    return leaf("peer_network", network_,
                stand_ins_ ? stand_ins_->spawn_network : spawn_peer_network,
                {.cluster = setup_.cluster.name,
                 .node = setup_.self.name,
                 .listener = setup_.peer_listener,
                 .tls = setup_.peer_tls,
                 .listeners = std::move(listeners),
                 .recorder = recorder_});
  }

  [[nodiscard]] child_spec membership() const {
    // The network comes first, so that it knows a node before anyone writes to it.
    std::vector<address<view_watcher>> watchers{network_, library_, relay_,
                                                agent_,   manager_, sharder_};
    if (setup_.http_listener) {
      watchers.emplace_back(router_);
      watchers.emplace_back(ingress_);
      watchers.emplace_back(accounts_);
    } else if (setup_.admin_listener) {
      watchers.emplace_back(metrics_);
    }
    if (surroundings_.otlp.metrics) {
      watchers.emplace_back(pusher_);
    }
    if (setup_.self.controller) {
      watchers.emplace_back(scaler_);
      watchers.emplace_back(controller_);
    }
    // The desk acknowledges a change once it sees it, so the ingress must have been shown it.
    watchers.insert(watchers.end(), {desk_, recorder_, parent_});
    const auto file = setup_.state_dir ? std::optional(*setup_.state_dir / "order") : std::nullopt;
    return leaf("membership", membership_, spawn_membership,
                {.identity = {.settings = setup_.self,
                              .incarnation = incarnation_,
                              .pid = surroundings_.pid,
                              .capacity = surroundings_.capacity,
                              .build = setup_.build},
                 .configured = setup_.cluster.nodes,
                 .memory = stand_ins_ ? stand_ins_->memory : std::make_shared<node_memory>(file),
                 .tree = tree_,
                 .network = network_,
                 .recorder = recorder_,
                 .watchers = std::move(watchers)});
  }

  [[nodiscard]] child_spec library() const {
    return leaf(
        "model_library", library_, spawn_model_library,
        {surroundings_.fetch_model, surroundings_.exchange, membership_, network_, recorder_});
  }

  /// The manager's account of the workers is true only of the agent that started them.
  [[nodiscard]] child_spec workers() const {
    return {.name = "workers",
            .strategy = restart_strategy::one_for_all,
            .children = {leaf("node_agent", agent_, spawn_node_agent,
                              {.launch = surroundings_.launch_worker,
                               .manager = manager_,
                               .registry = relay_,
                               .recorder = recorder_,
                               .tree = tree_,
                               .path = "node/workers/node_agent",
                               .courier = courier_,
                               .membership = membership_,
                               .gpus = has_gpus() ? std::optional(gpus_) : std::nullopt}),
                         leaf("replica_manager", manager_, spawn_replica_manager,
                              {agent_, membership_, recorder_})}};
  }

  [[nodiscard]] bool has_gpus() const { return !surroundings_.capacity.gpus.devices.empty(); }

  [[nodiscard]] child_spec gpu_watcher() const {
    return leaf("gpu_watcher", gpus_, spawn_gpu_watcher,
                {std::make_shared<cluster::gpu_judge>(setup_.self.name,
                                                      surroundings_.capacity.gpus.devices),
                 surroundings_.read_gpus, membership_, recorder_});
  }

  [[nodiscard]] child_spec relay() const {
    relay_settings settings{setup_.self.name, surroundings_.random, network_, agent_};
    if (setup_.http_listener) {
      settings.router = router_;
    }
    return leaf("relay", relay_, spawn_relay, std::move(settings));
  }

  [[nodiscard]] child_spec courier() const {
    return leaf("kv_courier", courier_, spawn_kv_courier, {setup_.self.name, network_});
  }

  [[nodiscard]] child_spec router() const {
    return leaf("router_shard", router_, spawn_router_shard,
                {relay_, recorder_, sharder_, accounts_, membership_});
  }

  [[nodiscard]] child_spec accounts() const {
    return leaf("accounts", accounts_, spawn_accounts, {setup_.self.name, books_, network_});
  }

  [[nodiscard]] std::shared_ptr<node_books> make_books() const {
    const auto folder = setup_.state_dir ? setup_.state_dir : setup_.usage_dir;
    return std::make_shared<node_books>(
        incarnation_, [accounts = accounts_] { accounts.send(leases_due{}); },
        folder ? std::filesystem::absolute(*folder) / "usage.sqlite" : std::filesystem::path(),
        chronicle_settings{setup_.self.name, surroundings_.otlp, setup_.request_log_dir});
  }

  [[nodiscard]] child_spec sharder() const {
    sharder_settings settings{.network = network_, .recorder = recorder_, .board = shards_};
    if (setup_.http_listener) {
      settings.router = router_;
    }
    return leaf("sharder", sharder_, spawn_sharder, std::move(settings));
  }

  [[nodiscard]] child_spec admin_desk() const {
    command_clerk clerk{.manager = manager_, .agent = agent_, .recorder = recorder_, .tree = tree_};
    if (setup_.self.controller) {
      clerk.controller = controller_;
    }
    return leaf("admin_desk", desk_, spawn_admin_desk, {surroundings_.random, network_, clerk});
  }

  [[nodiscard]] child_spec ingress() const {
    return leaf(
        "ingress", ingress_, stand_ins_ ? stand_ins_->spawn_ingress : spawn_ingress,
        {.listener = setup_.http_listener,
         .admin_listener = setup_.admin_listener,
         .secrets = {.api_key = setup_.api_key,
                     .admin_token = setup_.admin_token,
                     .may_be_open = setup_.http_listener->is_loopback || setup_.cluster.insecure},
         .cluster = setup_.cluster.name,
         .events = events_,
         .admin_desk = desk_,
         .router = router_,
         .parent = parent_,
         .https = setup_.https,
         .books = books_,
         .shards = shards_,
         .accounts = accounts_,
         .membership = membership_,
         .cors_origins = setup_.cluster.cors_origins});
  }

  /// A controller acts on an election that only its own keeper has won, and on the advice of
  /// its own scaler.
  [[nodiscard]] child_spec control() const {
    return {.name = control_branch,
            .strategy = restart_strategy::one_for_all,
            .children = {store(),
                         leaf("controller", controller_, spawn_controller,
                              {.seed = cluster::seed_state(setup_.cluster),
                               .keeps_room = setup_.state_dir.has_value(),
                               .random = surroundings_.random,
                               .store = store_,
                               .membership = membership_,
                               .network = network_,
                               .recorder = recorder_}),
                         scaler()}};
  }

  [[nodiscard]] child_spec scaler() const {
    auto archive = std::make_shared<scaling_archive>();
    if (setup_.state_dir) {
      archive = std::make_shared<scaling_archive>(*setup_.state_dir / "load");
    } else if (setup_.load_dir) {
      archive =
          std::make_shared<scaling_archive>(setup_.load_dir, setup_.cluster.endpoints.at(0).name);
    }
    return leaf(
        "scaler", scaler_, spawn_scaler,
        {setup_.cluster.machines, archive, wall_clock(), controller_, membership_, recorder_});
  }

  [[nodiscard]] transport::store::store_site site() const {
    return {setup_.cluster, setup_.self, *setup_.state_dir};
  }

  [[nodiscard]] child_spec etcd() const {
    return leaf("etcd_keeper", address<etcd_keeper_actor>(), spawn_etcd_keeper,
                {site(), recorder_, tree_, "node/etcd_keeper"});
  }

  [[nodiscard]] child_spec store() const {
    if (stand_ins_) {
      return leaf("store_keeper", store_, spawn_store_keeper,
                  {.node = setup_.self.name,
                   .open = stand_ins_->open_store,
                   .controller = controller_,
                   .recorder = recorder_,
                   .store_blocks = false});
    }
    if (setup_.state_dir) {
      return leaf("store_keeper", store_, spawn_store_keeper,
                  {.node = setup_.self.name,
                   .open = std::bind_front(transport::store::open_store, site()),
                   .controller = controller_,
                   .recorder = recorder_});
    }
    return leaf("store_keeper", store_, spawn_volatile_keeper,
                {std::make_shared<std::optional<cluster::desired_state>>(), controller_});
  }

  const node_setup& setup_;
  const node_surroundings& surroundings_;
  address<ingress_parent::extend_with<view_watcher>> parent_;
  std::uint64_t incarnation_ = surroundings_.random();
  std::shared_ptr<const node_stand_ins> stand_ins_ = surroundings_.stand_ins;
  std::shared_ptr<actor_tree> tree_ =
      stand_ins_ ? stand_ins_->tree : std::make_shared<actor_tree>();
  std::shared_ptr<event_archive> events_ =
      stand_ins_
          ? stand_ins_->events
          : std::make_shared<event_archive>(setup_.state_dir
                                                ? std::optional(*setup_.state_dir / "events.jsonl")
                                                : std::nullopt);
  std::shared_ptr<shard_board> shards_ = std::make_shared<shard_board>();
  address<recorder_actor> recorder_;
  address<admin_desk_actor> desk_;
  address<peer_network_actor> network_;
  address<membership_actor> membership_;
  address<model_library_actor> library_;
  address<node_agent_actor> agent_;
  address<replica_manager_actor> manager_;
  address<gpu_watcher_actor> gpus_;
  address<relay_actor> relay_;
  address<kv_courier_actor> courier_;
  address<router_shard_actor> router_;
  address<sharder_actor> sharder_;
  address<ingress_actor> ingress_;
  address<store_keeper_actor> store_;
  address<controller_actor> controller_;
  address<scaler_actor> scaler_;
  address<accounts_actor> accounts_;
  address<view_watcher> metrics_;
  address<view_watcher> pusher_;
  std::shared_ptr<node_books> books_ = make_books();
};

} // namespace

node_tree declare_node_tree(const node_setup& setup, const node_surroundings& surroundings,
                            const address<ingress_parent::extend_with<view_watcher>>& parent) {
  return tree_builder(setup, surroundings, parent).build();
}

} // namespace troupe::actors

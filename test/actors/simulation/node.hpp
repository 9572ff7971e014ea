#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "actors/recorder/event_archive.hpp"
#include "actors/supervisor/actor_tree.hpp"
#include "test/actors/simulation/network.hpp"
#include "test/actors/simulation/store.hpp"
#include "test/actors/simulation/workers.hpp"

namespace troupe::test::simulation {

/// All that lies outside the nodes.
struct outside_world {
  explicit outside_world(std::uint64_t seed) : time(seed) {}

  timeline time;
  network links{time};
  store records{time};
  clients audience{time};
  config::cluster_settings file;
  std::shared_ptr<simulated_site> site = std::make_shared<simulated_site>();
};

/// One machine. While it is up it runs the real tree of a node, in an actor system of its own that
/// does nothing but in `take_turn`.
class node {
public:
  node(outside_world& world, config::node_settings settings);
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  ~node();

  void start();
  /// As SIGKILL would.
  void kill();
  /// As SIGTERM would. It is down once it has drained.
  void stop();
  /// Its workers freeze with it.
  void set_frozen(bool is_frozen);
  /// One of the actors that take the next turns gets none for this long, while the others go on.
  void freeze_an_actor(duration outage);

  /// Fires the timers that are due, and returns the number of actors that have a message.
  std::size_t wake();
  /// Has one of those handle one message.
  void take_turn(std::size_t actor);
  [[nodiscard]] time_point next_timer() const;

  [[nodiscard]] const std::string& name() const { return settings_.name; }
  [[nodiscard]] bool is_up() const { return process_ != nullptr; }
  [[nodiscard]] bool is_awake() const { return is_up() && !is_frozen_; }
  [[nodiscard]] bool is_stopping() const { return is_stopping_; }
  [[nodiscard]] front_door& door() { return door_; }

  // These are for a node that is up.
  [[nodiscard]] const actors::actor_tree& tree() const;
  [[nodiscard]] workers& own_workers();
  [[nodiscard]] std::size_t running_actors() const;
  /// Absent in its first moment.
  [[nodiscard]] std::optional<cluster::cluster_view> view() const;

private:
  struct process;

  void hold_next_actor(duration outage);
  void check_obedience();
  void read_events();

  outside_world& world_;
  config::node_settings settings_;
  front_door door_;
  std::shared_ptr<actors::event_archive> events_;
  std::uint64_t last_event_ = 0;
  std::optional<cluster::node_order> order_on_disk_;
  cluster::order_stamp obeyed_;
  bool is_frozen_ = false;
  bool is_stopping_ = false;
  std::unique_ptr<process> process_;
};

} // namespace troupe::test::simulation

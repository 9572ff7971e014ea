#include "test/actors/simulation/node.hpp"

#include <algorithm>
#include <deque>
#include <tuple>
#include <typeinfo>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <boost/core/demangle.hpp>

#include "actors/node_supervisor/node_stand_ins.hpp"
#include "actors/node_supervisor/node_supervisor.hpp"
#include "test/actors/simulation/virtual_system.hpp"

namespace troupe::test::simulation {
namespace {

/// The class that `spawn_actor` was given, which is the innermost of the actor's type.
std::string class_of(const caf::resumable& actor) {
  std::string name = boost::core::demangle(typeid(actor).name());
  name.erase(name.find('>'));
  return name.substr(name.rfind(':') + 1);
}

} // namespace

struct node::process : virtual_system {
  process(outside_world& world, const std::string& name)
      : own_workers(world.time, world.audience, name, world.site) {}

  workers own_workers;
  std::shared_ptr<actors::node_memory> memory = std::make_shared<actors::node_memory>(std::nullopt);
  std::shared_ptr<actors::actor_tree> tree = std::make_shared<actors::actor_tree>();
  actors::node_supervisor_actor supervisor;
  /// Each holds a handle of this system, and so must not outlive it.
  std::vector<std::shared_ptr<std::function<void()>>> fetches;
  /// Taken from the scheduler, with the reference that it held.
  std::shared_ptr<std::vector<caf::resumable*>> frozen_actors =
      std::make_shared<std::vector<caf::resumable*>>();
  std::optional<duration> next_freeze;
  bool has_stopped = false;
};

node::node(outside_world& world, config::node_settings settings)
    : world_(world),
      settings_(std::move(settings)),
      events_(std::make_shared<actors::event_archive>(std::nullopt)) {}

node::~node() {
  if (is_up()) {
    kill();
  }
}

void node::start() {
  timeline& time = world_.time;
  process_ = std::make_unique<process>(world_, name());
  process& run = *process_;
  obeyed_ = {};
  if (order_on_disk_) {
    run.memory->remember(*order_on_disk_);
    obeyed_ = order_on_disk_->stamp;
  }
  actors::node_stand_ins stand_ins{
      .spawn_network = std::bind_front(&network::spawn, &world_.links),
      .spawn_ingress =
          [this](caf::actor_system& system, actors::ingress_settings settings) {
            return spawn_doorman(system, std::move(settings), door_);
          },
      .open_store = [this] { return transport::store::opened_store{world_.records.open(name())}; },
      .unix_time =
          [&time] {
            return std::chrono::floor<std::chrono::milliseconds>(time.now().time_since_epoch());
          },
      .memory = run.memory,
      .events = events_,
      .tree = run.tree};
  const auto fetch = [&time, &run](const cluster::fetch_order& order, const auto& done) {
    // A simulated node has no cache to trim.
    if (std::holds_alternative<cluster::cache_needs>(order.task)) {
      done(cluster::fetched_model{});
      return;
    }
    run.fetches.push_back(std::make_shared<std::function<void()>>(
        [done] { done(cluster::fetched_model{.parameters = 1'000'000}); }));
    time.after(time.between(0s, 300ms), [pending = std::weak_ptr(run.fetches.back())] {
      if (const auto finish = pending.lock()) {
        (*finish)();
      }
    });
  };
  actors::node_setup setup{.cluster = world_.file, .self = settings_};
  if (settings_.http) {
    // It says that the node is an ingress, and is never listened on.
    setup.http_listener = std::make_shared<transport::listener>(transport::file_descriptor(-1));
  }
  run.supervisor = actors::spawn_node_supervisor(
      run.system,
      {std::move(setup),
       {.capacity = {4, std::uint64_t{16} << 30U},
        .random = [&time] { return time.draw(); },
        .fetch_model = fetch,
        .launch_worker = std::bind_front(&workers::launch, &run.own_workers),
        .stand_ins = std::make_shared<actors::node_stand_ins>(std::move(stand_ins))},
       [this, &run](const std::optional<std::string>& error) {
         run.has_stopped = true;
         if (error) {
           world_.time.violation(fmt::format("node {} has stopped: {}", name(), *error));
         }
       }});
}

void node::kill() {
  read_events();
  set_frozen(false);
  is_stopping_ = false;
  // The actors are unwound only once nothing that they do can reach the world.
  world_.links.detach(name());
  world_.records.abandon_handles(name());
  door_.is_open = false;
  caf::anon_send_exit(process_->supervisor, caf::exit_reason::kill);
  std::ranges::copy(*process_->frozen_actors, std::back_inserter(process_->scheduler.jobs));
  process_->scheduler.run();
  if (running_actors() > 0) {
    world_.time.violation(
        fmt::format("{} actors have outlived the supervisor of {}", running_actors(), name()));
  }
  world_.links.detach(name());
  process_.reset();
}

void node::stop() {
  is_stopping_ = true;
  caf::anon_send(process_->supervisor, actors::stop_node{});
}

void node::set_frozen(bool is_frozen) {
  is_frozen_ = is_frozen;
  world_.links.set_frozen(name(), is_frozen);
}

void node::freeze_an_actor(duration outage) {
  process_->next_freeze = outage;
}

std::size_t node::wake() {
  if (!is_awake()) {
    return 0;
  }
  caf::detail::test_actor_clock& clock = process_->scheduler.clock();
  clock.current_time = world_.time.now();
  clock.trigger_expired_timeouts();
  return process_->scheduler.jobs.size();
}

void node::take_turn(std::size_t actor) {
  caf::scheduler::test_coordinator& scheduler = process_->scheduler;
  std::swap(scheduler.jobs.front(), scheduler.jobs[actor]);
  if (process_->next_freeze && world_.time.one_in(20)) {
    hold_next_actor(*std::exchange(process_->next_freeze, std::nullopt));
    return;
  }
  scheduler.run_once();
  check_obedience();
  if (scheduler.jobs.empty()) {
    read_events();
  }
  if (process_->has_stopped) {
    world_.time.note("node " + name() + " has drained");
    world_.time.count("node drained");
    kill();
  }
}

time_point node::next_timer() const {
  if (!is_awake() || !process_->scheduler.has_pending_timeout()) {
    return time_point::max();
  }
  return process_->scheduler.clock().schedule().begin()->first;
}

const actors::actor_tree& node::tree() const {
  return *process_->tree;
}

workers& node::own_workers() {
  return process_->own_workers;
}

std::size_t node::running_actors() const {
  return process_->system.registry().running();
}

std::optional<cluster::cluster_view> node::view() const {
  const std::optional<cluster::roster>& roster = process_->memory->roster;
  return roster ? std::optional(roster->view()) : std::nullopt;
}

void node::hold_next_actor(duration outage) {
  std::deque<caf::resumable*>& jobs = process_->scheduler.jobs;
  caf::resumable* actor = jobs.front();
  jobs.pop_front();
  process_->frozen_actors->push_back(actor);
  world_.time.note(fmt::format("{} of {} is frozen", class_of(*actor), name()));
  world_.time.count("frozen: " + class_of(*actor));
  world_.time.after(outage, [&jobs, actor, frozen = std::weak_ptr(process_->frozen_actors)] {
    if (const auto living = frozen.lock()) {
      std::erase(*living, actor);
      jobs.push_back(actor);
    }
  });
}

void node::check_obedience() {
  std::optional<cluster::roster>& roster = process_->memory->roster;
  if (!roster || roster->own().obeyed == obeyed_) {
    return;
  }
  const cluster::order_stamp before = std::exchange(obeyed_, roster->own().obeyed);
  if (std::tie(obeyed_.term, obeyed_.serial) <= std::tie(before.term, before.serial) ||
      (obeyed_.term == before.term && obeyed_.reign != before.reign)) {
    world_.time.violation(fmt::format("node {} has obeyed order {}.{} after {}.{}", name(),
                                      obeyed_.term, obeyed_.serial, before.term, before.serial));
  }
  // The disk is written a moment later, which a kill may forestall.
  world_.time.after(50ms, [this, memory = std::weak_ptr(process_->memory)] {
    if (const auto living = memory.lock()) {
      order_on_disk_ = living->last_order();
    }
  });
}

void node::read_events() {
  if (events_->latest_from(name()) == last_event_) {
    return;
  }
  for (const cluster::kept_event& entry :
       events_->find({.after = last_event_, .limit = cluster::event_capacity, .node = name()})) {
    const cluster::event& what = entry.what;
    last_event_ = entry.cursor;
    world_.time.note(name() + ": " + what.message);
    world_.time.count(what.kind);
    if (what.kind == "actor_failed" && !what.message.ends_with("it was killed")) {
      world_.time.violation("an actor of " + name() + " has failed by itself");
    }
  }
}

} // namespace troupe::test::simulation

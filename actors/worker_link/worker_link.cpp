#include "actors/worker_link/worker_link.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/replicas/worker_agenda.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::actors {

struct load_deadline {};

struct drain_expired {
  std::chrono::seconds limit{};
};

struct flush_jobs {};

struct load_report_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::flush_jobs)
TROUPE_LOCAL_MESSAGE(troupe::actors::load_report_due)
TROUPE_LOCAL_MESSAGE(troupe::actors::load_deadline)
TROUPE_LOCAL_MESSAGE(troupe::actors::drain_expired)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

using self_type = local_worker_link::extend_with<
    accepts<load_deadline, drain_expired, flush_jobs, load_report_due>>;

/// Long enough for the largest model from a slow disk.
constexpr std::chrono::minutes load_timeout{30};

/// For a worker that got a signal to stop.
constexpr std::chrono::minutes leave_limit{10};

/// Jobs that arrive together share a frame of about this size at most.
constexpr std::size_t job_frame_bytes = std::size_t{256} << 10U;

class worker_link {
public:
  worker_link(self_type::pointer self, worker_link_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        agenda_(settings_.replica, settings_.spec.runtime, now()) {
    self_->delayed_send(self_, load_timeout, load_deadline{});
  }
  worker_link(const worker_link&) = delete;
  worker_link& operator=(const worker_link&) = delete;

  /// Clients and routers outlive many links, and would keep a note of each.
  ~worker_link() {
    for (const caf::actor_addr& party : monitored_) {
      self_->demonitor(party);
    }
  }

  void handle(assign order) {
    dispatch& work = order.work;
    parties_[work.attempt] = {work.client, order.router};
    watch(work.client);
    watch(order.router);
    agenda_.assign(work.attempt, std::move(work.sequences), work.alone,
                   bytes_written_ - bytes_read_, now());
    act();
  }

  void handle(const cancel_dispatch& order) {
    agenda_.cancel(order.attempt, order.sequence, now());
    act();
  }

  void handle(letter_arrived news) {
    agenda_.vet(news.mail);
    write(wire::deliver_letter{std::move(news.mail)});
  }

  void handle(kv_peer_lost news) { write(wire::lose_peer{std::move(news.peer)}); }

  void handle(const wire::frame& bytes) {
    agenda_.heard();
    try {
      if (auto message = wire::decode_from_worker(bytes)) {
        std::visit([this](auto& body) { receive(std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      give_up({.error = fmt::format("its worker sent nonsense: {}", error.what()),
               .cause = cluster::end_cause::crashed});
    }
    act();
  }

  void handle(const examine_worker& query) {
    self_->send(query.examiner, testimony{agenda_.testify(), agenda_.take_jobs(now())});
  }

  void handle(feel_pulse /*order*/) {
    if (agenda_.ask_for_pulse()) {
      write(wire::take_pulse{});
    }
  }

  void handle(probe_worker /*order*/) {
    agenda_.probe();
    act();
  }

  void handle(drain_link order) {
    if (agenda_.serves_another_rank()) {
      write(wire::take_leave{});
    }
    self_->delayed_send(self_, order.limit, drain_expired{order.limit});
    agenda_.drain();
    act();
  }

  void handle(drain_expired tick) {
    give_up({fmt::format("its worker was told to stop, and had {} requests left after {} s",
                         parties_.size(), tick.limit.count())});
  }

  void handle(flush_jobs /*tick*/) { flush(); }

  void handle(load_report_due /*tick*/) {
    agenda_.report_job_load();
    act();
  }

  void handle(load_deadline /*tick*/) {
    if (!agenda_.is_ready()) {
      give_up({fmt::format("its worker did not load within {} minutes", load_timeout.count())});
    }
  }

  void handle_down(const caf::down_msg& down) {
    if (monitored_.erase(down.source) == 0) {
      // It is the worker. The agent sees the process end, and can say why.
      self_->quit();
      return;
    }
    std::vector<cluster::attempt_id> orphans;
    for (const auto& [attempt, each] : parties_) {
      if (each.client.address() == down.source || each.router.address() == down.source) {
        orphans.push_back(attempt);
      }
    }
    agenda_.abandon(std::move(orphans), now());
    act();
  }

private:
  struct attempt_parties {
    dispatch_client client;
    accepts<attempt_finished> router;
  };

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void receive(wire::hello /*message*/) {
    worker_ = caf::actor_cast<frame_receiver>(self_->current_sender());
    self_->monitor(worker_);
    write(wire::load_model{settings_.spec});
  }

  void receive(wire::model_loaded message) { agenda_.loaded(std::move(message.facts)); }

  void receive(wire::load_failed message) {
    give_up({.error = std::move(message.error),
             .is_permanent = message.is_permanent,
             .is_device_fault = message.is_device_fault});
  }

  void receive(wire::step_report message) {
    for (engine::addressed_letter& mail : message.letters) {
      settings_.courier.send(post_letter{settings_.replica, std::move(mail)});
    }
    agenda_.reported(std::move(message), now());
  }

  void receive(const wire::pulse_report& message) { agenda_.felt(message.pulse); }

  void receive(wire::receipt message) { bytes_read_ = message.bytes_read; }

  void receive(wire::leaving /*message*/) {
    if (!agenda_.is_leaving()) {
      report(cluster::worker_leaving{});
      handle(drain_link{leave_limit});
    }
  }

  template <class Handle>
  void watch(const Handle& party) {
    if (monitored_.insert(party.address()).second) {
      self_->monitor(party);
    }
  }

  void act() {
    for (cluster::agenda_effect& effect : agenda_.take_effects()) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(cluster::attempt_taken effect) {
    self_->send(parties_.at(effect.attempt).client,
                dispatch_placed{effect.attempt, settings_.replica, agenda_.facts().numerics_id});
  }

  void carry_out(cluster::submit_attempt effect) {
    const bool was_empty = outbox_.empty();
    for (std::size_t position = 0; position < effect.ids.size(); ++position) {
      engine::sequence_request& request = effect.sequences[position];
      outbox_bytes_ += request.job ? request.job->payload.size() : 0;
      outbox_.push_back({effect.ids[position], std::move(request)});
    }
    if (!agenda_.takes_jobs() || outbox_bytes_ >= job_frame_bytes) {
      flush();
    } else if (was_empty) {
      // The message comes behind all assignments that wait in the mailbox.
      self_->send(self_, flush_jobs{});
    }
  }

  void carry_out(cluster::stop_sequences effect) {
    write(wire::cancel_sequences{std::move(effect.ids)});
  }

  void carry_out(cluster::send_probe effect) { write(wire::submit_probe{effect.id}); }

  void carry_out(cluster::attempt_output effect) {
    std::map<dispatch_client, step_output> outputs;
    for (cluster::attempt_update& update : effect.updates) {
      step_output& output = outputs[parties_.at(update.attempt).client];
      output.updates.push_back(std::move(update));
    }
    for (auto& [client, output] : outputs) {
      self_->send(client, std::move(output));
    }
  }

  void carry_out(cluster::attempt_over effect) {
    self_->send(parties_.at(effect.attempt).router, attempt_finished{effect.attempt});
    parties_.erase(effect.attempt);
  }

  void carry_out(cluster::await_load_report /*effect*/) {
    self_->delayed_send(self_, cluster::load_reporter::job_interval, load_report_due{});
  }

  void carry_out(cluster::replica_event event) {
    if (auto* why = std::get_if<cluster::worker_ended>(&event)) {
      give_up(std::move(*why));
    } else {
      report(std::move(event));
    }
  }

  void give_up(cluster::worker_ended why) {
    report(std::move(why));
    self_->quit();
  }

  void report(cluster::replica_event event) {
    self_->send(settings_.agent, worker_report{settings_.replica, std::move(event)});
  }

  void flush() {
    if (!outbox_.empty()) {
      outbox_bytes_ = 0;
      send_frame(wire::submit_sequences{std::exchange(outbox_, {})});
    }
  }

  /// A cancellation or a probe never overtakes a job.
  void write(const wire::to_worker& message) {
    flush();
    send_frame(message);
  }

  /// What ranks send before the worker's greeting is lost, and they send it again.
  void send_frame(const wire::to_worker& message) {
    if (!worker_) {
      return;
    }
    wire::frame bytes = wire::encode(message);
    bytes_written_ += bytes.size();
    self_->send(worker_, std::move(bytes));
  }

  self_type::pointer self_;
  worker_link_settings settings_;
  frame_receiver worker_;
  cluster::worker_agenda agenda_;
  std::map<cluster::attempt_id, attempt_parties> parties_;
  std::set<caf::actor_addr> monitored_;
  /// Jobs that have started, and wait for `flush_jobs`.
  std::vector<wire::numbered_sequence> outbox_;
  std::size_t outbox_bytes_ = 0;
  /// CAF buffers without bound for a peer that does not read, so the agenda bounds their
  /// difference.
  std::uint64_t bytes_written_ = 0;
  std::uint64_t bytes_read_ = 0;
};

} // namespace

local_worker_link spawn_worker_link(caf::actor_system& system, worker_link_settings settings) {
  return spawn_actor<self_type, worker_link>(system, std::move(settings));
}

} // namespace troupe::actors

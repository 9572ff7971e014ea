#include "actors/worker_link/worker_link.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/health/isolation_queue.hpp"
#include "cluster/health/witness.hpp"
#include "cluster/replicas/load_reporter.hpp"
#include "cluster/routing/sequence_table.hpp"
#include "cluster/scaling/job_clock.hpp"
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

/// CAF buffers without bound for a peer that does not read, so past this new work is refused.
constexpr std::uint64_t max_unread_bytes = std::uint64_t{64} << 20U;

constexpr std::uint32_t max_held_sequences = 4096;

/// Jobs that arrive together share a frame of about this size at most.
constexpr std::size_t job_frame_bytes = std::size_t{256} << 10U;

class worker_link {
public:
  worker_link(self_type::pointer self, worker_link_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        witness_(settings_.spec.runtime),
        jobs_(now()) {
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
    const auto ids = table_.open(work.attempt, static_cast<std::uint32_t>(work.sequences.size()));
    held_attempt& attempt = attempts_[work.attempt] = {work.client, order.router};
    if (takes_jobs()) {
      jobs_.start(work.sequences.front().max_tokens > 0, now());
    }
    watch(attempt.client);
    watch(attempt.router);
    if (const std::optional<std::string> backlog = find_backlog()) {
      refuse(work.attempt, ids, *backlog);
      return;
    }
    for (std::size_t position = 0; position < ids.size(); ++position) {
      attempt.unsent.push_back({ids[position], std::move(work.sequences[position])});
    }
    held_sequences_ += static_cast<std::uint32_t>(ids.size());
    if (isolation_.add(work.attempt, work.alone)) {
      start(work.attempt);
    }
    settle();
  }

  void handle(const cancel_dispatch& order) {
    std::vector<engine::sequence_id> ids = table_.cancel(order.attempt, order.sequence);
    if (ids.empty()) {
      return;
    }
    if (auto& unsent = attempts_.at(order.attempt).unsent; !unsent.empty()) {
      held_sequences_ -= static_cast<std::uint32_t>(
          std::erase_if(unsent, [&](const auto& each) { return !table_.holds(each.id); }));
    } else {
      for (const engine::sequence_id id : ids) {
        witness_.cancelled(id);
      }
      write(wire::cancel_sequences{std::move(ids)});
    }
    finish_if_over(order.attempt);
    settle();
  }

  void handle(letter_arrived news) {
    // A peer's prompt must not run beside a suspect, which would get the blame for it.
    if (auto& ask = news.mail.letter.ask; ask && isolation_.has_suspects()) {
      ask->purpose = engine::transfer_purpose::prefix;
    }
    witness_.written_to();
    write(wire::deliver_letter{std::move(news.mail)});
  }

  void handle(kv_peer_lost news) { write(wire::lose_peer{std::move(news.peer)}); }

  void handle(const wire::frame& bytes) {
    witness_.heard();
    try {
      if (auto message = wire::decode_from_worker(bytes)) {
        std::visit([this](auto& body) { receive(std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      give_up({.error = fmt::format("its worker sent nonsense: {}", error.what()),
               .cause = cluster::end_cause::crashed});
    }
  }

  void handle(const examine_worker& query) {
    self_->send(
        query.examiner,
        testimony{is_ready_ ? witness_.testify() : cluster::worker_evidence{}, jobs_.take(now())});
  }

  void handle(feel_pulse /*order*/) {
    if (is_ready_ && witness_.ask_for_pulse()) {
      write(wire::take_pulse{});
    }
  }

  void handle(probe_worker /*order*/) { probe(); }

  void handle(drain_link order) {
    is_leaving_ = true;
    if (serves_another_rank()) {
      write(wire::take_leave{});
    }
    self_->delayed_send(self_, order.limit, drain_expired{order.limit});
    settle();
  }

  void handle(drain_expired tick) {
    give_up({fmt::format("its worker was told to stop, and had {} requests left after {} s",
                         attempts_.size(), tick.limit.count())});
  }

  void handle(flush_jobs /*tick*/) { flush(); }

  void handle(load_report_due /*tick*/) { publish(loads_.after_interval(tally())); }

  void handle(load_deadline /*tick*/) {
    if (!is_ready_) {
      give_up({fmt::format("its worker did not load within {} minutes", load_timeout.count())});
    }
  }

  void handle_down(const caf::down_msg& down) {
    if (monitored_.erase(down.source) == 0) {
      // It is the worker. The agent sees the process end, and can say why.
      self_->quit();
      return;
    }
    // The held ones go first, or cancelling the others would start them.
    std::deque<cluster::attempt_id> orphans;
    for (const auto& [id, attempt] : attempts_) {
      if (attempt.client.address() == down.source || attempt.router.address() == down.source) {
        orphans.insert(attempt.unsent.empty() ? orphans.end() : orphans.begin(), id);
      }
    }
    for (const cluster::attempt_id id : orphans) {
      handle(cancel_dispatch{id});
    }
  }

private:
  struct held_attempt {
    dispatch_client client;
    accepts<attempt_finished> router;
    /// Empty once the worker has the attempt.
    std::vector<wire::numbered_sequence> unsent;
  };

  void receive(wire::hello /*message*/) {
    worker_ = caf::actor_cast<frame_receiver>(self_->current_sender());
    self_->monitor(worker_);
    write(wire::load_model{settings_.spec});
  }

  /// The first probe reads the weights in, and the second is timed for the first deadlines.
  void receive(wire::model_loaded message) {
    facts_ = std::move(message.facts);
    witness_.loaded(facts_);
    probe();
    warming_probe_ = probe();
  }

  void receive(wire::load_failed message) {
    give_up({.error = std::move(message.error),
             .is_permanent = message.is_permanent,
             .is_device_fault = message.is_device_fault});
  }

  void receive(wire::step_report message) {
    for (engine::addressed_letter& mail : message.letters) {
      settings_.courier.send(post_letter{settings_.replica, std::move(mail)});
    }
    // An input may be what a kernel has faulted on, but not what has cut a rank off.
    if (const std::optional<engine::engine_failure>& failure = message.failure) {
      give_up({.error = failure->error,
               .cause = failure->is_device_fault ? cluster::end_cause::crashed
                                                 : cluster::end_cause::stopped,
               .is_device_fault = failure->is_device_fault});
      return;
    }
    witness_.reported(message);
    loads_.engine_load = message.load;
    if (message.kv) {
      report(cluster::worker_kv_changed{std::move(*message.kv)});
    }
    if (message.costs) {
      report(cluster::worker_costs_changed{*message.costs});
    }
    if (message.notice) {
      report(cluster::worker_notice{std::move(*message.notice)});
    }
    const auto has_answered = [&](std::optional<engine::sequence_id> probe) {
      return probe && std::ranges::count(message.updates, *probe, &engine::sequence_update::id) > 0;
    };
    if (has_answered(warming_probe_)) {
      warming_probe_.reset();
      is_ready_ = true;
      report(cluster::worker_loaded{facts_});
    }
    if (has_answered(clearing_probe_)) {
      clearing_probe_.reset();
      start(isolation_.isolate());
    }
    deliver(std::move(message.updates));
  }

  void receive(const wire::pulse_report& message) {
    witness_.felt(message.pulse);
    // A batcher reports only between batches.
    if (config::is_batched(facts_.runtime)) {
      loads_.engine_load.running = message.pulse.step.readouts;
      report_load();
    }
  }

  void receive(wire::receipt message) { bytes_read_ = message.bytes_read; }

  void receive(wire::leaving /*message*/) {
    if (!is_leaving_) {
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

  void start(cluster::attempt_id id) {
    held_attempt& attempt = attempts_.at(id);
    announce(id);
    held_sequences_ -= static_cast<std::uint32_t>(attempt.unsent.size());
    for (const wire::numbered_sequence& sequence : attempt.unsent) {
      witness_.submitted(sequence.id, sequence.request);
    }
    if (!takes_jobs()) {
      write(wire::submit_sequences{std::exchange(attempt.unsent, {})});
      return;
    }
    // The message comes behind all assignments that wait in the mailbox.
    if (outbox_.empty()) {
      self_->send(self_, flush_jobs{});
    }
    for (wire::numbered_sequence& sequence : std::exchange(attempt.unsent, {})) {
      outbox_bytes_ += sequence.request.job ? sequence.request.job->payload.size() : 0;
      outbox_.push_back(std::move(sequence));
    }
    if (outbox_bytes_ >= job_frame_bytes) {
      flush();
    }
  }

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }
  [[nodiscard]] bool takes_jobs() const { return facts_.runtime != config::runtime_kind::troupe; }

  /// It then ends with its rank 0.
  [[nodiscard]] bool serves_another_rank() const {
    return is_ready_ && settings_.replica.is_follower();
  }

  void flush() {
    if (!outbox_.empty()) {
      outbox_bytes_ = 0;
      send_frame(wire::submit_sequences{std::exchange(outbox_, {})});
    }
  }

  void announce(cluster::attempt_id id) {
    self_->send(attempts_.at(id).client,
                dispatch_placed{id, settings_.replica, facts_.numerics_id});
  }

  engine::sequence_id probe() {
    const engine::sequence_id id = table_.unused_id();
    witness_.probed(id);
    write(wire::submit_probe{id});
    return id;
  }

  void deliver(std::vector<engine::sequence_update> updates) {
    std::map<dispatch_client, step_output> outputs;
    std::vector<cluster::attempt_id> with_an_end;
    for (engine::sequence_update& update : updates) {
      auto addressed = table_.deliver(std::move(update));
      if (!addressed) {
        continue;
      }
      if (addressed->update.end) {
        with_an_end.push_back(addressed->attempt);
      }
      step_output& output = outputs[attempts_.at(addressed->attempt).client];
      output.updates.push_back(std::move(*addressed));
    }
    // The load goes first, so that a client who has its answer does not see it counted still.
    report_load();
    for (auto& [client, output] : outputs) {
      self_->send(client, std::move(output));
    }
    for (const cluster::attempt_id attempt : with_an_end) {
      finish_if_over(attempt);
    }
    settle();
  }

  [[nodiscard]] std::optional<std::string> find_backlog() const {
    if (bytes_written_ - bytes_read_ > max_unread_bytes) {
      return fmt::format("more than {} MiB of requests unread", max_unread_bytes >> 20U);
    }
    if (held_sequences_ >= max_held_sequences) {
      return fmt::format("{} sequences waiting for a request that runs alone", held_sequences_);
    }
    return std::nullopt;
  }

  void refuse(cluster::attempt_id attempt, const std::vector<engine::sequence_id>& ids,
              std::string_view backlog) {
    const engine::sequence_end refusal{
        engine::finish_reason::overloaded,
        fmt::format("replica {} has {}; try again shortly", to_string(settings_.replica), backlog)};
    std::vector<engine::sequence_update> updates;
    updates.reserve(ids.size());
    for (const engine::sequence_id id : ids) {
      updates.push_back({.id = id, .end = refusal});
    }
    announce(attempt);
    deliver(std::move(updates));
  }

  void finish_if_over(cluster::attempt_id attempt) {
    const auto found = attempts_.find(attempt);
    if (found == attempts_.end() || table_.holds(attempt)) {
      return;
    }
    self_->send(found->second.router, attempt_finished{attempt});
    attempts_.erase(found);
    if (takes_jobs()) {
      jobs_.end(now());
    }
    for (const cluster::attempt_id next : isolation_.remove(attempt)) {
      start(next);
    }
  }

  /// Follows any change to the attempts.
  void settle() {
    // A cancelled sequence may still be in a step, and hang there. Only the answer to a later probe
    // shows that the worker is empty.
    if (!isolation_.can_isolate()) {
      clearing_probe_.reset();
    } else if (!clearing_probe_) {
      clearing_probe_ = probe();
    }
    report_load();
    if (is_leaving_ && attempts_.empty() && loads_.engine_load.transfers == 0 &&
        !serves_another_rank()) {
      give_up({"its worker was told to stop"});
    }
  }

  [[nodiscard]] cluster::link_tally tally() const {
    return {static_cast<std::uint32_t>(attempts_.size()), held_sequences_,
            witness_.prompt_token_time()};
  }

  void report_load() {
    publish(takes_jobs() ? loads_.for_jobs(tally()) : loads_.for_sequences(tally()));
    if (takes_jobs() && loads_.starts_interval(tally())) {
      self_->delayed_send(self_, cluster::load_reporter::job_interval, load_report_due{});
    }
  }

  void publish(const std::optional<engine::replica_load>& load) {
    if (load) {
      report(cluster::worker_load_changed{*load});
    }
  }

  void give_up(cluster::worker_ended why) {
    report(std::move(why));
    self_->quit();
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

  void report(cluster::replica_event event) {
    self_->send(settings_.agent, worker_report{settings_.replica, std::move(event)});
  }

  self_type::pointer self_;
  worker_link_settings settings_;
  frame_receiver worker_;
  engine::replica_facts facts_;
  cluster::sequence_table table_;
  cluster::isolation_queue isolation_;
  cluster::witness witness_;
  cluster::job_clock jobs_;
  std::map<cluster::attempt_id, held_attempt> attempts_;
  std::set<caf::actor_addr> monitored_;
  /// Its answer makes the worker ready.
  std::optional<engine::sequence_id> warming_probe_;
  /// Its answer starts an attempt alone.
  std::optional<engine::sequence_id> clearing_probe_;
  std::uint32_t held_sequences_ = 0;
  /// Jobs that have started, and wait for `flush_jobs`.
  std::vector<wire::numbered_sequence> outbox_;
  std::size_t outbox_bytes_ = 0;
  cluster::load_reporter loads_;
  std::uint64_t bytes_written_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool is_ready_ = false;
  bool is_leaving_ = false;
};

} // namespace

local_worker_link spawn_worker_link(caf::actor_system& system, worker_link_settings settings) {
  return spawn_actor<self_type, worker_link>(system, std::move(settings));
}

} // namespace troupe::actors

#include "cluster/replicas/worker_agenda.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

/// An input may be what a kernel has faulted on, but not what has cut a rank off.
worker_ended end_after(const engine::engine_failure& failure) {
  return {.error = failure.error,
          .cause = failure.is_device_fault ? end_cause::crashed : end_cause::stopped,
          .is_device_fault = failure.is_device_fault};
}

bool answers_probe(const engine::engine_report& report,
                   const std::optional<engine::sequence_id>& probe) {
  return probe && std::ranges::count(report.updates, *probe, &engine::sequence_update::id) > 0;
}

} // namespace

// The first probe reads the weights in, and the second is timed for the first deadlines.
void worker_agenda::loaded(engine::replica_facts facts) {
  facts_ = std::move(facts);
  witness_.loaded(facts_);
  probe();
  warming_probe_ = probe();
}

void worker_agenda::assign(attempt_id attempt, std::vector<engine::sequence_request> sequences,
                           bool alone, std::uint64_t unread_bytes, time_point now) {
  const auto count = static_cast<std::uint32_t>(sequences.size());
  submit_attempt work{table_.open(attempt, count), std::move(sequences)};
  ++attempts_;
  if (takes_jobs()) {
    jobs_.start(work.sequences.front().max_tokens > 0, now);
  }
  if (const std::optional<std::string> backlog = find_backlog(unread_bytes)) {
    refuse(attempt, work.ids, *backlog, now);
    return;
  }
  if (isolation_.add(attempt, alone)) {
    start(attempt, std::move(work));
  } else {
    held_sequences_ += count;
    held_.emplace(attempt, std::move(work));
  }
  settle();
}

void worker_agenda::cancel(attempt_id attempt, std::optional<std::uint32_t> sequence,
                           time_point now) {
  std::vector<engine::sequence_id> ids = table_.cancel(attempt, sequence);
  if (ids.empty()) {
    return;
  }
  if (const auto held = held_.find(attempt); held != held_.end()) {
    for (const engine::sequence_id id : ids) {
      drop_held(held->second, id);
    }
  } else {
    for (const engine::sequence_id id : ids) {
      witness_.cancelled(id);
    }
    effects_.emplace_back(stop_sequences{std::move(ids)});
  }
  if (!table_.holds(attempt)) {
    finish(attempt, now);
  }
  settle();
}

// The end of one that runs, or that waits to run alone, would start those that wait behind it.
void worker_agenda::abandon(std::vector<attempt_id> attempts, time_point now) {
  std::ranges::stable_sort(attempts, {}, [this](attempt_id each) {
    return std::pair(!held_.contains(each), isolation_.waits_to_run_alone(each));
  });
  for (const attempt_id attempt : attempts) {
    cancel(attempt, std::nullopt, now);
  }
}

void worker_agenda::reported(engine::engine_report report, time_point now) {
  if (report.failure) {
    tell_agent(end_after(*report.failure));
    return;
  }
  witness_.reported(report);
  loads_.engine_load = report.load;
  if (report.kv) {
    tell_agent(worker_kv_changed{std::move(*report.kv)});
  }
  if (report.costs) {
    tell_agent(worker_costs_changed{*report.costs});
  }
  if (report.notice) {
    tell_agent(worker_notice{std::move(*report.notice)});
  }
  if (answers_probe(report, warming_probe_)) {
    warming_probe_.reset();
    is_ready_ = true;
    tell_agent(worker_loaded{facts_});
  }
  if (answers_probe(report, clearing_probe_)) {
    clearing_probe_.reset();
    start_held(isolation_.isolate());
  }
  deliver(std::move(report.updates), now);
}

void worker_agenda::felt(const engine::engine_pulse& pulse) {
  witness_.felt(pulse);
  // A batcher reports only between batches.
  if (config::is_batched(facts_.runtime)) {
    loads_.engine_load.running = pulse.step.readouts;
    report_load();
  }
}

void worker_agenda::vet(engine::addressed_letter& mail) {
  // A peer's prompt must not run beside a suspect, which would get the blame for it.
  if (mail.letter.ask && isolation_.has_suspects()) {
    mail.letter.ask->purpose = engine::transfer_purpose::prefix;
  }
  witness_.written_to();
}

engine::sequence_id worker_agenda::probe() {
  const engine::sequence_id id = table_.unused_id();
  witness_.probed(id);
  effects_.emplace_back(send_probe{id});
  return id;
}

void worker_agenda::drain() {
  is_leaving_ = true;
  settle();
}

std::optional<std::string> worker_agenda::find_backlog(std::uint64_t unread_bytes) const {
  if (unread_bytes > max_unread_worker_bytes) {
    return fmt::format("more than {} MiB of requests unread", max_unread_worker_bytes >> 20U);
  }
  if (held_sequences_ >= max_held_sequences) {
    return fmt::format("{} sequences waiting for a request that runs alone", held_sequences_);
  }
  return std::nullopt;
}

void worker_agenda::refuse(attempt_id attempt, const std::vector<engine::sequence_id>& ids,
                           const std::string& backlog, time_point now) {
  const engine::sequence_end refusal{
      engine::finish_reason::overloaded,
      fmt::format("replica {} has {}; try again shortly", to_string(replica_), backlog)};
  std::vector<engine::sequence_update> updates;
  updates.reserve(ids.size());
  for (const engine::sequence_id id : ids) {
    updates.push_back({.id = id, .end = refusal});
  }
  effects_.emplace_back(attempt_taken{attempt});
  deliver(std::move(updates), now);
}

void worker_agenda::start(attempt_id attempt, submit_attempt work) {
  for (std::size_t position = 0; position < work.ids.size(); ++position) {
    witness_.submitted(work.ids[position], work.sequences[position]);
  }
  effects_.emplace_back(attempt_taken{attempt});
  effects_.emplace_back(std::move(work));
}

void worker_agenda::start_held(attempt_id attempt) {
  submit_attempt work = std::move(held_.at(attempt));
  held_.erase(attempt);
  held_sequences_ -= static_cast<std::uint32_t>(work.ids.size());
  start(attempt, std::move(work));
}

void worker_agenda::drop_held(submit_attempt& work, engine::sequence_id id) {
  const auto place = std::ranges::find(work.ids, id);
  work.sequences.erase(work.sequences.begin() + (place - work.ids.begin()));
  work.ids.erase(place);
  --held_sequences_;
}

void worker_agenda::deliver(std::vector<engine::sequence_update> updates, time_point now) {
  attempt_output output;
  output.updates.reserve(updates.size());
  std::vector<attempt_id> ended;
  for (engine::sequence_update& update : updates) {
    std::optional<attempt_update> addressed = table_.deliver(std::move(update));
    if (!addressed) {
      continue;
    }
    if (addressed->update.end && !table_.holds(addressed->attempt)) {
      ended.push_back(addressed->attempt);
    }
    output.updates.push_back(std::move(*addressed));
  }
  // The load goes first, so that a client who has its answer does not see it counted still.
  report_load();
  if (!output.updates.empty()) {
    effects_.emplace_back(std::move(output));
  }
  for (const attempt_id attempt : ended) {
    finish(attempt, now);
  }
  settle();
}

void worker_agenda::finish(attempt_id attempt, time_point now) {
  effects_.emplace_back(attempt_over{attempt});
  held_.erase(attempt);
  --attempts_;
  if (takes_jobs()) {
    jobs_.end(now);
  }
  for (const attempt_id next : isolation_.remove(attempt)) {
    start_held(next);
  }
}

void worker_agenda::settle() {
  // A cancelled sequence may still be in a step, and hang there. Only the answer to a later probe
  // shows that the worker is empty.
  if (!isolation_.can_isolate()) {
    clearing_probe_.reset();
  } else if (!clearing_probe_) {
    clearing_probe_ = probe();
  }
  report_load();
  if (is_leaving_ && attempts_ == 0 && loads_.engine_load.transfers == 0 &&
      !serves_another_rank()) {
    tell_agent(worker_ended{"its worker was told to stop"});
  }
}

link_tally worker_agenda::tally() const {
  return {attempts_, held_sequences_, witness_.prompt_token_time()};
}

void worker_agenda::report_load() {
  publish(takes_jobs() ? loads_.for_jobs(tally()) : loads_.for_sequences(tally()));
  if (takes_jobs() && loads_.starts_interval(tally())) {
    effects_.emplace_back(await_load_report{});
  }
}

void worker_agenda::publish(const std::optional<engine::replica_load>& load) {
  if (load) {
    tell_agent(worker_load_changed{*load});
  }
}

} // namespace troupe::cluster

#include "transport/outside/call_table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/types/request_error.hpp"

namespace troupe::transport::outside {

void call_table::submit(engine::sequence_id id, engine::sequence_request request) {
  if (!request.job) {
    refuse(id, engine::finish_reason::invalid, "an outside engine takes no tokens");
  } else if (waiting_.size() >= most_waiting) {
    refuse(id, engine::finish_reason::overloaded,
           fmt::format("{} requests wait for the engine; try again shortly", waiting_.size()));
  } else {
    try {
      waiting_.emplace(precedence_of(request),
                       waiting_job{id, job_from(std::move(request.job->payload)), request.job->size,
                                   std::move(request.cache_scope)});
    } catch (const engine::request_error& error) {
      refuse(id, engine::finish_reason::invalid, error.what());
    }
  }
}

void call_table::cancel(engine::sequence_id id) {
  share_time();
  if (running_.erase(id) == 0) {
    std::erase_if(waiting_, [&](const auto& each) { return each.second.id == id; });
  }
}

void call_table::probe(engine::sequence_id id) {
  probes_.emplace_back(id);
}

std::optional<engine::engine_report> call_table::advance() {
  const auto update_load = [this] {
    const engine::replica_load before = load_;
    load_.running = static_cast<std::uint32_t>(running_.size());
    load_.waiting = static_cast<std::uint32_t>(waiting_.size());
    return load_ != before || !news_.updates.empty() || news_.step;
  };
  has_lost_connection_ = false;
  start_calls();
  if (!update_load()) {
    const std::vector<transfer_loop::ending> endings = loop_.run_once(quiet_deadline());
    share_time();
    for (const transfer_loop::ending& ending : endings) {
      has_lost_connection_ =
          has_lost_connection_ || (ending.result != CURLE_OK && ending.result != CURLE_WRITE_ERROR);
      if (probe_ && ending.request == &probe_->call->request()) {
        end_probe(ending.result);
      } else {
        end_job(ending);
      }
    }
    for (auto& [id, job] : running_) {
      pass_output(id, job, std::nullopt);
    }
    if (!update_load()) {
      return std::nullopt;
    }
  }
  news_.load = load_;
  news_.costs = costs_.take_news();
  return std::exchange(news_, {});
}

engine::engine_pulse call_table::pulse() const {
  // An engine may compute all its prompts before the probe's. Their sizes are guesses, and the cost
  // of a token grows with the context.
  constexpr double margin = 8;
  constexpr double context_of_equal_cost = 2048;
  constexpr double least_patience = 10;
  double patience = 0;
  for (const auto& [id, job] : running_) {
    const double size = job.timing.prompt_seconds ? 0 : job.timing.size;
    patience +=
        margin * costs_.seconds_per_prompt_token() * size * (1 + (size / context_of_equal_cost));
  }
  const auto longest = static_cast<double>(engine_call::longest_silence.count());
  const bool must_take_its_word = !can_be_probed_at_work() && !running_.empty();
  return {.is_idle = running_.empty() && waiting_.empty() && probes_.empty(),
          .patience_seconds = static_cast<std::uint32_t>(
              must_take_its_word ? longest + least_patience
                                 : std::clamp(patience, least_patience, longest))};
}

std::optional<std::string> call_table::breakdown() const {
  constexpr std::uint32_t most_failures = 3;
  return failed_probes_ >= most_failures ? std::optional(probe_failure_) : std::nullopt;
}

/// What a host says to a probe tells nothing about a request, and our restart would not help it.
bool call_table::can_be_probed_at_work() const {
  return plan_.has_probe_slot && !plan_.address.is_remote;
}

call_table::clock::time_point call_table::quiet_deadline() const {
  constexpr std::chrono::seconds longest_quiet{2};
  const bool is_awaited = can_be_probed_at_work() && probes_.empty() && !running_.empty();
  return is_awaited ? quiet_since_ + longest_quiet : clock::time_point::max();
}

void call_table::note_life() {
  quiet_since_ = clock::now();
  news_.step = news_.step.value_or(engine::step_timing{});
  // The order in which an outside engine serves its requests is its own affair.
  news_.was_held_up = true;
}

std::uint32_t call_table::taken_slots() const {
  std::uint32_t taken = 0;
  for (const auto& [id, job] : running_) {
    taken += job.slots;
  }
  return taken;
}

void call_table::start_calls() {
  if (running_.empty()) {
    quiet_since_ = clock::now();
  } else if (clock::now() >= quiet_deadline()) {
    probes_.emplace_back();
  }
  if (!probe_ && !probes_.empty() && (plan_.has_probe_slot || running_.empty())) {
    probe_ = {std::make_unique<engine_call>(plan_), clock::now()};
    loop_.start(probe_->call->request());
  }
  while (!waiting_.empty() && (plan_.has_probe_slot || probes_.empty())) {
    const std::uint32_t slots = std::min(waiting_.begin()->second.job.width, plan_.facts.slots);
    if (taken_slots() + slots > plan_.facts.slots) {
      return;
    }
    start(std::move(waiting_.extract(waiting_.begin()).mapped()), slots);
  }
}

void call_table::start(waiting_job next, std::uint32_t slots) {
  running_job job{.slots = slots,
                  .is_stream = next.job.is_stream,
                  .is_free = next.job.body.empty(),
                  .timing = {.size = static_cast<double>(next.size)}};
  try {
    job.call = std::make_unique<engine_call>(plan_, std::move(next.job), next.cache_scope);
  } catch (const engine::request_error& error) {
    refuse(next.id, engine::finish_reason::invalid, error.what());
    return;
  }
  share_time();
  loop_.start(job.call->request());
  running_.emplace(next.id, std::move(job));
}

void call_table::share_time() {
  const clock::time_point now = clock::now();
  const std::chrono::duration<double> passed = now - std::exchange(shared_until_, now);
  // A host's requests do not slow each other, so each takes just its own slot's part.
  const auto sharers =
      static_cast<double>(plan_.address.is_remote ? plan_.facts.slots : taken_slots());
  for (auto& [id, job] : running_) {
    job.timing.seconds += passed.count() * job.slots / sharers;
  }
}

void call_table::pass_output(engine::sequence_id id, running_job& job,
                             std::optional<engine::sequence_end> end) {
  std::optional<engine::job_output> output = job.call->take_output();
  if (output) {
    failed_probes_ = 0;
    job.timing.generated += output->tokens;
    if (job.is_stream && !end && !job.timing.prompt_seconds) {
      job.timing.prompt_seconds = job.timing.seconds;
    }
  }
  if (output || end) {
    note_life();
    news_.updates.push_back({.id = id, .end = std::move(end), .output = std::move(output)});
  }
}

void call_table::end_job(const transfer_loop::ending& ending) {
  auto ended = running_.extract(std::ranges::find(
      running_, ending.request, [](auto& each) { return &each.second.call->request(); }));
  running_job& job = ended.mapped();
  engine::sequence_end end = job.call->finish(ending.result);
  const bool is_done = end.reason == engine::finish_reason::done;
  // Failures count as signs of life, so under steady traffic nobody else would ask for a probe.
  if (end.reason == engine::finish_reason::failed && probes_.empty()) {
    probes_.emplace_back();
  }
  pass_output(ended.key(), job, std::move(end));
  if (const std::optional<engine::token_usage>& usage = job.call->usage()) {
    job.timing.size = static_cast<double>(usage->prompt_tokens - usage->cached_tokens);
    job.timing.generated = static_cast<double>(usage->completion_tokens);
  }
  if (is_done && !job.is_free) {
    costs_.record(job.timing);
    ++load_.steps;
  }
}

void call_table::end_probe(CURLcode result) {
  constexpr int too_many_requests = 429;
  engine::sequence_end end = probe_->call->finish(result);
  probe_status_ = probe_->call->request().status();
  if (end.reason == engine::finish_reason::done || probe_status_ == too_many_requests) {
    end = {engine::finish_reason::done};
    failed_probes_ = 0;
  } else {
    end.reason = engine::finish_reason::failed;
    probe_failure_ = end.detail;
    ++failed_probes_;
  }
  note_life();
  const auto taken = std::chrono::ceil<std::chrono::microseconds>(clock::now() - probe_->since);
  news_.step = {.size = {.tokens = 1}, .microseconds = static_cast<std::uint64_t>(taken.count())};
  if (const std::optional<engine::sequence_id> id = probes_.front()) {
    news_.updates.push_back({.id = *id, .end = std::move(end)});
  }
  probes_.pop_front();
  probe_.reset();
}

void call_table::refuse(engine::sequence_id id, engine::finish_reason reason, std::string detail) {
  news_.updates.push_back({.id = id, .end = engine::sequence_end{reason, std::move(detail)}});
}

} // namespace troupe::transport::outside

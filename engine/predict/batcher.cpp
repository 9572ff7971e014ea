#include "engine/predict/batcher.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "engine/types/invariant.hpp"
#include "engine/types/rows.hpp"

namespace troupe::engine {
namespace {

/// A probe would keep requests waiting for too long with a slower example.
constexpr double longest_probe_seconds = 1;

/// A job at fault may also have been cancelled in the middle of a search.
constexpr std::uint32_t searches_in_vain_to_stop = 3;

/// Where no pause comes. Live batches may all be small, and would fix too high a price for a row.
constexpr std::uint64_t batches_between_rehearsals = 8;

engine_report& opened(std::optional<engine_report>& report) {
  return report ? *report : report.emplace();
}

sequence_update ending_of(sequence_id id, finish_reason reason, std::string detail = {}) {
  return {.id = id, .end = sequence_end{reason, std::move(detail)}};
}

std::uint64_t rows_in(const std::vector<row_span>& spans) {
  std::uint64_t rows = 0;
  for (const row_span& span : spans) {
    rows += span.count;
  }
  return rows;
}

/// The lists and values that it has as JSON, which its bytes do not bound: [1000000000, 0] has
/// none.
double nodes_in(const prediction& whole) {
  double nodes = 0;
  for (const tensor& output : whole.outputs) {
    double level = 1;
    for (const std::uint64_t size : output.shape) {
      level *= static_cast<double>(size);
      nodes += level;
    }
  }
  return nodes;
}

/// The ingress takes an answer's bytes for the work that writing it will be.
double most_nodes_for(std::size_t payload_bytes) {
  constexpr double free_nodes = 1U << 16U;
  constexpr double nodes_per_byte = 8;
  constexpr double most_nodes = 1U << 24U;
  return std::min(free_nodes + (nodes_per_byte * static_cast<double>(payload_bytes)), most_nodes);
}

std::vector<sequence_id> jobs_in(const std::vector<row_span>& spans) {
  std::vector<sequence_id> jobs;
  jobs.reserve(spans.size());
  for (const row_span& span : spans) {
    if (jobs.empty() || jobs.back() != span.job) {
      jobs.push_back(span.job);
    }
  }
  return jobs;
}

} // namespace

batcher::batcher(batcher_settings settings)
    : settings_(std::move(settings)), is_merging_(settings_.has_independent_rows) {}

void batcher::submit(sequence_id id, open_job job) {
  if (!jobs_.empty() &&
      (jobs_.size() >= settings_.most_jobs || bytes_ + job.bytes() > settings_.most_bytes)) {
    finish(ending_of(id, finish_reason::overloaded,
                     fmt::format("the replica holds {} requests of {} MiB in all, and its limits "
                                 "are {} and {} MiB; try again shortly",
                                 jobs_.size(), bytes_ >> 20U, settings_.most_jobs,
                                 settings_.most_bytes >> 20U)));
    return;
  }
  bytes_ += job.bytes();
  const auto [entry, is_new] = jobs_.emplace(id, std::move(job));
  invariant(is_new, "each job has an id of its own");
  queue_.add(entry->second.outline(id, is_merging_));
}

void batcher::reject(sequence_id id, std::string reason) {
  finish(ending_of(id, finish_reason::invalid, std::move(reason)));
}

void batcher::cancel(sequence_id id) {
  if (jobs_.contains(id)) {
    forget(id);
    opened(report_);
  }
}

void batcher::probe(sequence_id id) {
  probes_.push_back(id);
}

std::optional<model_call> batcher::begin_call() {
  returns_.end(jobs_.size());
  if (!probes_.empty()) {
    return begin(purpose::probe, settings_.example ? &*settings_.example : nullptr);
  }
  if (rehearsal_ && batches_ >= batches_at_rehearsal_ + batches_between_rehearsals) {
    return begin_rehearsal();
  }
  std::optional<batch> spans = next_batch();
  if (!spans) {
    return std::nullopt;
  }
  batch_ = std::move(*spans);
  return begin(purpose::jobs, &input_of(batch_),
               static_cast<std::uint32_t>(jobs_in(batch_).size()));
}

model_call batcher::begin_rehearsal() {
  batches_at_rehearsal_ = batches_;
  return begin(purpose::rehearsal, &rehearsal_.value().batch());
}

void batcher::end_call(call_result result, double seconds) {
  const auto* answered = std::get_if<prediction>(&result);
  // A refusal is quick, and would pass for the time of a batch.
  opened(report_).step = {answered != nullptr ? size_ : step_size{},
                          static_cast<std::uint64_t>(std::ceil(seconds * 1e6))};
  if (purpose_ == purpose::probe) {
    end_probe(result, seconds);
  } else if (purpose_ == purpose::rehearsal) {
    end_rehearsal(result, seconds);
  } else {
    ++batches_;
    if (answered != nullptr) {
      sizer_.record(size_.tokens, seconds);
      const std::size_t open = jobs_.size();
      hand_out(*answered);
      // Jobs that a full batch has left behind gain nothing by company.
      if (is_merging_ && size_.tokens < sizer_.limit()) {
        returns_.begin({seconds, sizer_.fixed_seconds(), open - jobs_.size(), jobs_.size()});
      }
    } else {
      blame(std::get<model_refusal>(std::move(result)).reason);
    }
    merged_ = {};
    judge_search();
  }
  if (has_rehearsed_ || (!rehearsal_ && sizer_.has_seen_enough())) {
    opened(report_).costs = sizer_.take_costs(is_merging_);
  }
}

std::optional<engine_report> batcher::take_report() {
  if (report_) {
    report_->load = {.waiting = static_cast<std::uint32_t>(jobs_.size()), .steps = batches_};
  }
  return std::exchange(report_, std::nullopt);
}

std::optional<batcher::batch> batcher::next_batch() {
  while (!halves_.empty()) {
    batch half = std::move(halves_.back());
    halves_.pop_back();
    std::erase_if(half, [&](const row_span& span) { return !jobs_.contains(span.job); });
    if (!half.empty()) {
      return half;
    }
  }
  return queue_.empty() ? std::nullopt : std::optional(queue_.take_batch(sizer_.room()));
}

const prediction_request& batcher::input_of(const batch& spans) {
  if (is_one_whole_job(spans)) {
    return jobs_.at(spans.front().job).request();
  }
  for (const row_span& span : spans) {
    const open_job& job = jobs_.at(span.job);
    if (&span == &spans.front()) {
      merged_ = slice_rows(job.request(), span.first, span.count);
    } else if (span.count == job.rows()) {
      append_rows(merged_, job.request());
    } else {
      append_rows(merged_, slice_rows(job.request(), span.first, span.count));
    }
  }
  return merged_;
}

bool batcher::is_one_whole_job(const batch& spans) const {
  const sequence_id id = spans.front().job;
  return spans.back().job == id && rows_in(spans) == jobs_.at(id).rows();
}

model_call batcher::begin(purpose aim, const prediction_request* input, std::uint32_t jobs) {
  constexpr std::uint64_t largest = std::numeric_limits<std::uint32_t>::max();
  const std::uint64_t size = input != nullptr ? std::min(padded_size(*input), largest) : 0;
  purpose_ = aim;
  size_ = {.tokens = static_cast<std::uint32_t>(size), .readouts = jobs};
  return {input, size_};
}

/// The first call of a model is slow, so only the second says what its example takes.
void batcher::end_probe(const call_result& result, double seconds) {
  if (const auto* refusal = std::get_if<model_refusal>(&result); refusal && settings_.example) {
    opened(report_).notice =
        fmt::format("is only pinged by its probes, since its model refuses its own example: {}",
                    refusal->reason);
    settings_.example.reset();
  }
  finish(ending_of(probes_.front(), finish_reason::done));
  probes_.pop_front();
  if (++probes_answered_ != 2 || !settings_.example) {
    return;
  }
  if (seconds <= rehearsal::longest_seconds) {
    rehearsal_.emplace(*settings_.example, is_merging_);
    return;
  }
  sizer_.record(size_.tokens, seconds);
  has_rehearsed_ = !is_merging_;
  if (seconds > longest_probe_seconds) {
    settings_.example.reset();
  }
}

void batcher::end_rehearsal(const call_result& result, double seconds) {
  const auto* answered = std::get_if<prediction>(&result);
  const std::uint64_t rows = row_count(rehearsal_.value().batch()).value_or(0);
  if (answered != nullptr && (rows < 2 || !is_merging_ || expect_rows(*answered, rows)) &&
      rehearsal_->advance(seconds, sizer_)) {
    return;
  }
  rehearsal_.reset();
  has_rehearsed_ = true;
}

void batcher::hand_out(const prediction& whole) {
  if (is_one_whole_job(batch_)) {
    answer(batch_.front().job, whole);
    return;
  }
  if (!expect_rows(whole, rows_in(batch_))) {
    return;
  }
  std::uint64_t position = 0;
  for (const row_span& span : batch_) {
    prediction part = slice_rows(whole, position, span.count);
    position += span.count;
    open_job& job = jobs_.at(span.job);
    if (span.count == job.rows()) {
      answer(span.job, part);
    } else if (!job.add_part(span.first, span.count, std::move(part))) {
      continue;
    } else if (const std::optional<prediction> joined = job.take_answer()) {
      answer(span.job, *joined);
    } else {
      queue_.add(job.outline(span.job, false));
    }
  }
}

void batcher::blame(std::string reason) {
  const std::vector<sequence_id> jobs = jobs_in(batch_);
  if (jobs.size() > 1) {
    lacks_culprit_ = lacks_culprit_ || halves_.empty();
    const auto middle = std::ranges::find(batch_, jobs[jobs.size() / 2], &row_span::job);
    halves_.emplace_back(middle, batch_.end());
    halves_.emplace_back(batch_.begin(), middle);
    return;
  }
  lacks_culprit_ = false;
  searches_in_vain_ = 0;
  if (!is_one_whole_job(batch_)) {
    // The model numbers the rows as it got them.
    reason = fmt::format("in a batch with {} of the request's rows, from row {} to row {}: {}",
                         rows_in(batch_), batch_.front().first,
                         batch_.back().first + batch_.back().count - 1, reason);
  }
  finish(ending_of(jobs.front(), finish_reason::invalid, std::move(reason)));
}

void batcher::judge_search() {
  if (halves_.empty() && std::exchange(lacks_culprit_, false) &&
      ++searches_in_vain_ == searches_in_vain_to_stop) {
    stop_merging(fmt::format("its model has refused {} batches whose requests it took one by one",
                             searches_in_vain_));
  }
}

bool batcher::expect_rows(const prediction& whole, std::uint64_t rows) {
  const std::optional<std::uint64_t> given = row_count(whole);
  if (given == rows) {
    return true;
  }
  stop_merging(fmt::format("its model answered {} rows with {}", rows,
                           given ? std::to_string(*given) : "no one number of rows"));
  return false;
}

/// Every open job starts again, whole.
void batcher::stop_merging(const std::string& reason) {
  is_merging_ = false;
  halves_.clear();
  lacks_culprit_ = false;
  std::vector<sequence_id> ids;
  ids.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) {
    ids.push_back(id);
  }
  std::ranges::sort(ids);
  for (const sequence_id id : ids) {
    open_job& job = jobs_.at(id);
    job.drop_parts();
    queue_.remove(id);
    queue_.add(job.outline(id, false));
  }
  opened(report_).notice = fmt::format(
      "no longer merges or cuts requests, since {}; set independent_rows = false to say so from "
      "the start",
      reason);
}

void batcher::answer(sequence_id id, const prediction& whole) {
  std::string payload = settings_.encode(whole);
  if (payload.size() > settings_.largest_answer_bytes) {
    finish(ending_of(id, finish_reason::invalid,
                     fmt::format("the answer takes {} bytes, and the limit is {}; send fewer rows",
                                 payload.size(), settings_.largest_answer_bytes)));
    return;
  }
  if (const double nodes = nodes_in(whole); nodes > most_nodes_for(payload.size())) {
    finish(ending_of(id, finish_reason::invalid,
                     fmt::format("the answer has {:.0f} values and lists, and the limit for one of "
                                 "its size is {:.0f}; send fewer rows",
                                 nodes, most_nodes_for(payload.size()))));
    return;
  }
  sequence_update last = ending_of(id, finish_reason::done);
  last.output = {std::move(payload)};
  finish(std::move(last));
}

void batcher::finish(sequence_update last) {
  forget(last.id);
  opened(report_).updates.push_back(std::move(last));
}

void batcher::forget(sequence_id id) {
  if (const auto job = jobs_.extract(id)) {
    bytes_ -= job.mapped().bytes();
    queue_.remove(id);
  }
}

} // namespace troupe::engine

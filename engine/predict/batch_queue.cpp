#include "engine/predict/batch_queue.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::engine {

/// A batch while rows are added to it.
class batch_queue::filling {
public:
  explicit filling(batch_room room) : room_(room) {}

  /// How many more rows of this length it can take.
  [[nodiscard]] std::uint64_t room_for(std::uint64_t row_tokens) const {
    const std::uint64_t longest = std::max(longest_, row_tokens);
    const std::uint64_t padding = (rows_ * longest) - tokens_;
    if (rows_ >= room_.size / longest || padding > room_.padding) {
      return 0;
    }
    const std::uint64_t by_size = (room_.size / longest) - rows_;
    return row_tokens == longest
               ? by_size
               : std::min(by_size, (room_.padding - padding) / (longest - row_tokens));
  }

  /// The oldest run of the length that adds the least padding. `runs` is not empty.
  [[nodiscard]] pool::iterator best_fit(pool& runs) const {
    const auto not_shorter = runs.lower_bound({static_cast<std::uint32_t>(longest_)});
    if (not_shorter == runs.begin()) {
      return not_shorter;
    }
    const std::uint32_t shorter = std::prev(not_shorter)->first.row_tokens;
    const bool is_longer_better =
        not_shorter != runs.end() && room_for(not_shorter->first.row_tokens) > 0 &&
        (not_shorter->first.row_tokens - longest_) * rows_ <= longest_ - shorter;
    return is_longer_better ? not_shorter : runs.lower_bound({shorter});
  }

  void add(row_span rows, std::uint64_t row_tokens) {
    spans_.push_back(rows);
    rows_ += rows.count;
    tokens_ += rows.count * row_tokens;
    longest_ = std::max(longest_, row_tokens);
  }

  std::vector<row_span> finish() && {
    std::ranges::sort(spans_);
    return std::move(spans_);
  }

private:
  batch_room room_;
  std::vector<row_span> spans_;
  std::uint64_t rows_ = 0;
  std::uint64_t tokens_ = 0;
  std::uint64_t longest_ = 0;
};

void batch_queue::add(job_outline job) {
  invariant(!jobs_.contains(job.id), "a job waits once");
  invariant(!job.kind || job.rows > 0, "a job that can be merged has rows");
  waiting_job& entry = jobs_[job.id];
  entry.rank = job.is_guaranteed ? &guaranteed_ : &best_effort_;
  entry.rows = job.rows;
  enqueue(job.id, entry);
  if (!job.kind) {
    return;
  }
  entry.home = entry.rank->pools.try_emplace(std::move(*job.kind)).first;
  pool& runs = (*entry.home)->second;
  const auto add_run = [&](std::uint64_t first, std::uint64_t end, std::uint32_t row_tokens) {
    const run rows{{job.id, first, end - first}, entry.runs.size()};
    entry.runs.emplace_back(
        runs.emplace(run_key{std::max(row_tokens, 1U), tickets_++}, rows).first);
  };
  if (job.row_tokens.empty()) {
    add_run(0, job.rows, 1);
    return;
  }
  invariant(job.row_tokens.size() == job.rows, "each row has a count of tokens");
  for (std::uint64_t first = 0, end = 1; end <= job.rows; ++end) {
    if (end == job.rows || job.row_tokens[end] != job.row_tokens[first]) {
      add_run(first, end, job.row_tokens[first]);
      first = end;
    }
  }
}

void batch_queue::remove(sequence_id id) {
  const auto removed = jobs_.extract(id);
  if (!removed) {
    return;
  }
  const waiting_job& job = removed.mapped();
  job.rank->turns.erase(job.turn);
  if (!job.home) {
    return;
  }
  pool& runs = (*job.home)->second;
  for (const std::optional<pool::iterator>& each : job.runs) {
    if (each) {
      runs.erase(*each);
    }
  }
  if (runs.empty()) {
    job.rank->pools.erase(*job.home);
  }
}

std::vector<row_span> batch_queue::take_batch(batch_room room) {
  invariant(!empty(), "a batch has a job");
  tier& rank = next_tier();
  const sequence_id id = rank.turns.begin()->second;
  waiting_job& leader = jobs_.at(id);
  if (!leader.home) {
    const row_span whole{id, 0, leader.rows};
    remove(id);
    return {whole};
  }
  const auto home = *leader.home;
  pool& runs = home->second;
  filling batch(room);
  const pool::iterator seed = leader.runs.back().value();
  take_rows(runs, seed, std::max<std::uint64_t>(batch.room_for(seed->first.row_tokens), 1), batch);
  while (!runs.empty()) {
    const auto next = batch.best_fit(runs);
    const std::uint64_t count = batch.room_for(next->first.row_tokens);
    if (count == 0) {
      break;
    }
    take_rows(runs, next, count, batch);
  }
  if (runs.empty()) {
    rank.pools.erase(home);
  }
  if (const auto unfinished = jobs_.find(id); unfinished != jobs_.end()) {
    rank.turns.erase(unfinished->second.turn);
    enqueue(id, unfinished->second);
  }
  return std::move(batch).finish();
}

batch_queue::tier& batch_queue::next_tier() {
  const bool is_contested = !guaranteed_.turns.empty() && !best_effort_.turns.empty();
  if (is_contested && streak_ < guaranteed_streak) {
    ++streak_;
    return guaranteed_;
  }
  streak_ = 0;
  return best_effort_.turns.empty() ? guaranteed_ : best_effort_;
}

void batch_queue::take_rows(pool& runs, pool::iterator source, std::uint64_t most, filling& batch) {
  auto node = runs.extract(source);
  auto& [rows, position] = node.mapped();
  const sequence_id id = rows.job;
  const std::uint64_t count = std::min(most, rows.count);
  batch.add({id, rows.first, count}, node.key().row_tokens);
  waiting_job& job = jobs_.at(id);
  std::optional<pool::iterator>& place = job.runs[position];
  if (count < rows.count) {
    rows = {id, rows.first + count, rows.count - count};
    node.key().ticket = tickets_++;
    place = runs.insert(std::move(node)).position;
    return;
  }
  place.reset();
  while (!job.runs.empty() && !job.runs.back()) {
    job.runs.pop_back();
  }
  if (job.runs.empty()) {
    job.rank->turns.erase(job.turn);
    jobs_.erase(id);
  }
}

void batch_queue::enqueue(sequence_id id, waiting_job& job) {
  job.turn = tickets_++;
  job.rank->turns.emplace_hint(job.rank->turns.end(), job.turn, id);
}

} // namespace troupe::engine

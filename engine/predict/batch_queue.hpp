#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/types/ids.hpp"

namespace troupe::engine {

struct row_span {
  sequence_id job{};
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  auto operator<=>(const row_span&) const = default;
};

struct job_outline {
  sequence_id id{};
  bool is_guaranteed = false;
  /// Only jobs of one kind share a batch. Absent: it runs whole and alone.
  std::optional<std::string> kind;
  std::uint64_t rows = 1;
  /// One for each row. Empty: each row counts as one token.
  std::span<const std::uint32_t> row_tokens;
};

/// In tokens, with every row padded to the batch's longest.
struct batch_room {
  std::uint64_t size = 1;
  std::uint64_t padding = 0;
};

/// Decides which rows make up each batch. It sees only sizes, and never waits for more to come.
///
/// Jobs take turns to lead a batch. The leader puts in its next rows, and the rest of the room goes
/// to the rows of its kind that add the least padding, oldest first. A leader with rows left goes
/// to the back, so a large job delays a small one by a batch, and no more.
class batch_queue {
public:
  /// Best effort leads one batch after this many guaranteed ones, so that it cannot starve.
  static constexpr std::uint32_t guaranteed_streak = 8;

  void add(job_outline job);
  /// Drops the rows that are left. An unknown id is ignored.
  void remove(sequence_id id);

  [[nodiscard]] bool empty() const { return jobs_.empty(); }

  /// There must be a job. The batch has at least one row, and is sorted by job and row.
  std::vector<row_span> take_batch(batch_room room);

private:
  struct run_key {
    std::uint32_t row_tokens = 1;
    std::uint64_t ticket = 0;

    auto operator<=>(const run_key&) const = default;
  };

  /// Neighbouring rows of one length.
  struct run {
    row_span rows;
    /// In its job's `runs`.
    std::size_t position = 0;
  };

  using pool = std::map<run_key, run>;

  struct tier {
    std::map<std::uint64_t, sequence_id> turns;
    /// By kind. None is empty.
    std::map<std::string, pool> pools;
  };

  struct waiting_job {
    tier* rank = nullptr;
    std::uint64_t turn = 0;
    std::uint64_t rows = 0;
    /// Absent if it runs whole.
    std::optional<std::map<std::string, pool>::iterator> home;
    /// Absent once taken. The last is present.
    std::vector<std::optional<pool::iterator>> runs;
  };

  class filling;

  tier& next_tier();
  void take_rows(pool& runs, pool::iterator source, std::uint64_t most, filling& batch);
  void enqueue(sequence_id id, waiting_job& job);

  tier guaranteed_;
  tier best_effort_;
  std::unordered_map<sequence_id, waiting_job> jobs_;
  std::uint64_t tickets_ = 0;
  std::uint32_t streak_ = 0;
};

} // namespace troupe::engine

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/batching/block_pool.hpp"
#include "engine/batching/limits.hpp"
#include "engine/batching/sequence_state.hpp"
#include "engine/device/step_batch.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// Decides what each step computes. It knows no tensor, clock or thread: call `schedule`, have the
/// batch run, and hand the results to `apply`.
///
/// Sequences rank by priority, then resumed before new, then by arrival, and none is admitted
/// before one that outranks it. Each step has a token of every decoding sequence, and is filled up
/// with prompts in rank order. When blocks run out, the last in rank is preempted: it gives up its
/// blocks, and later recomputes those that the cache has lost by then. So the first in rank always
/// makes progress.
///
/// A sequence is admitted only if the pool has room for all its tokens, and for it and each running
/// sequence to grow by a block. No admission thus causes a preemption within `block_tokens` steps.
class scheduler {
public:
  explicit scheduler(const scheduler_limits& limits);

  /// Returns the last update of a sequence that ends at once. That is this one, if it is refused or
  /// has nothing left to do, or one of a worse priority whose place it takes in a full queue.
  [[nodiscard]] std::optional<sequence_update> submit(sequence_id id, sequence_request&& request);

  /// Queues the smallest request there is: one token in, one out, ahead of all others. It uses the
  /// executor's spare block, so it needs no room in the queue or the pool, and is not in `load`.
  /// Each step takes one probe. It cannot be cancelled.
  void probe(sequence_id id) { probes_.push_back(id); }

  /// No update follows. If a step is under way, a running sequence keeps its blocks until `apply`.
  void cancel(sequence_id id);

  [[nodiscard]] bool idle() const { return ranks_.empty() && probes_.empty(); }
  [[nodiscard]] replica_load load() const;

  /// Empty only if the scheduler is idle. Valid until `apply`, which must come before the next
  /// call.
  const step_batch& schedule();

  /// `results` has one token for each readout of the batch.
  [[nodiscard]] std::vector<sequence_update> apply(std::vector<scored_token> results);

  /// See `block_pool::take_discardable`.
  [[nodiscard]] std::vector<block_id> take_discardable() { return pool_.take_discardable(); }

private:
  struct rank {
    std::int32_t priority = 0;
    /// False for a stream that another replica has begun, whose client is waiting in mid-sentence.
    bool is_new = true;
    std::uint64_t arrival = 0;

    auto operator<=>(const rank&) const = default;
  };

  using ranking = std::map<rank, sequence_state>;

  /// One sequence's part in the step under way.
  struct chunk {
    rank owner;
    std::size_t tokens = 0;
    std::size_t readouts = 0;
  };

  void reserve_for_running();
  bool admit_next();
  void fill_batch();
  void plan_probe();

  [[nodiscard]] bool step_reaches(rank place) const;
  [[nodiscard]] bool awaits_prefix(rank place, const sequence_state& sequence) const;
  [[nodiscard]] bool fits(const sequence_state& candidate) const;
  [[nodiscard]] bool fits_by_preempting(rank place, const sequence_state& candidate) const;

  void preempt_last();
  /// The one way out, however a sequence ends.
  void remove(sequence_id id);

  scheduler_limits limits_;
  block_pool pool_;
  ranking running_;
  /// These hold no blocks.
  ranking waiting_;
  std::unordered_map<sequence_id, rank> ranks_;

  std::deque<sequence_id> probes_;
  block_id spare_block_;
  sampling_params probe_sampling_{.temperature = 0};

  step_batch batch_;
  /// The first row of the step under way is that of the first probe.
  bool is_probing_ = false;
  /// Empty between steps.
  std::vector<chunk> chunks_;
  std::vector<sequence_id> cancelled_in_step_;

  std::uint64_t arrivals_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t preemptions_ = 0;
};

} // namespace troupe::engine

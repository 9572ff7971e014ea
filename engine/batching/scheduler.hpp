#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "engine/batching/block_pool.hpp"
#include "engine/batching/limits.hpp"
#include "engine/batching/sequence_state.hpp"
#include "engine/device/step_batch.hpp"
#include "engine/types/precedence.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// Decides what each step computes. It knows no tensor, clock or thread: call `schedule`, have the
/// batch run, and hand the results to `apply`.
///
/// Sequences rank by `precedence`, then resumed before new, then by arrival, and none is admitted
/// before one that outranks it. Each step has a token of every decoding sequence, and is filled up
/// with prompts in rank order. When blocks run out, the last in rank is preempted: it gives up its
/// blocks, and later recomputes those that the cache has lost by then. So the first in rank always
/// makes progress.
///
/// A sequence is admitted only if the pool has room for all its tokens, and for it and each running
/// sequence to grow by a block. No admission thus causes a preemption within `block_tokens` steps.
///
/// A step that holds guaranteed work has only as much best-effort work as adds a quarter to its
/// predicted time. One that holds none can be given up when some arrives.
///
/// Transfers hold blocks too, for a limited time, and cannot be preempted. A sequence with a source
/// is admitted like any other, and is then parked while its transfer owns its blocks.
class scheduler {
public:
  explicit scheduler(const scheduler_limits& limits);

  /// For predicting steps. Only their proportions matter, and until it is told it takes usual ones.
  void set_costs(const step_costs& costs) { costs_ = costs; }

  /// From now on, a step in which best-effort streams only decode also tries the guesses of
  /// `prompt_lookup` that pay. An update may then have several tokens, but never other ones.
  void start_guessing() { is_guessing_ = true; }

  /// Returns the last update of a sequence that ends at once. That is this one, if it is refused or
  /// has nothing left to do, or one of a worse precedence whose place it takes in a full queue.
  [[nodiscard]] std::optional<sequence_update> submit(sequence_id id, sequence_request&& request);

  /// Queues the smallest request there is: one token in, one out, ahead of all others. It uses the
  /// executor's spare block, so it needs no room in the queue or the pool, and is not in `load`.
  /// Each step takes one probe. It cannot be cancelled.
  void probe(sequence_id id) { probes_.push_back(id); }

  /// No update follows. If a step is under way, a running sequence keeps its blocks until `apply`.
  void cancel(sequence_id id);

  [[nodiscard]] bool idle() const { return ranks_.empty() && probes_.empty(); }
  [[nodiscard]] replica_load load() const;

  /// Whether transfers, or prompts computed for peers, may be keeping a sequence from its turn.
  [[nodiscard]] bool is_held_up() const;
  /// The sequences that are parked, that others may overtake as they wait for one that is, or that
  /// the step under way slows for the sake of guaranteed ones.
  [[nodiscard]] std::vector<sequence_id> excused() const;

  /// Empty only if there is no sequence, or all wait for transfers. Otherwise valid until `apply`
  /// or `take_back`, one of which must come before the next call.
  const step_batch& schedule();

  /// `results` has one token for each readout of the batch.
  [[nodiscard]] std::vector<sequence_update> apply(std::vector<scored_token> results);

  /// While less than this share of the step under way is done, it should be given up: a guaranteed
  /// sequence has come, for which the rest is too long a wait. Otherwise 0.
  [[nodiscard]] double interruptible_until() const;
  /// Forgets the step under way. The next few are short, so that frequent arrivals cannot have
  /// every step given up.
  void take_back();

  /// See `block_pool::take_discardable`.
  [[nodiscard]] std::vector<block_id> take_discardable() { return pool_.take_discardable(); }

  // For transfers. All of these may be called while a step is under way.

  /// Admits the sequences with a source that are next in rank and fit, and returns the orders of
  /// all that have been admitted. Each table must come back to `end_fetch` or `release`.
  [[nodiscard]] std::vector<fetch_order> take_fetches();
  /// Empties `table`. The sequence goes on from what it held, unless it has been cancelled.
  void end_fetch(sequence_id id, block_table& table, fetched_tokens tokens, fetch_result result);
  /// The updates that tell of fetches.
  [[nodiscard]] std::vector<sequence_update> take_news() { return std::exchange(news_, {}); }

  /// Queues a prompt that gets no update, and keeps its blocks until it is cancelled. Returns its
  /// id, or why it is refused. A full queue may still drop it later.
  [[nodiscard]] std::variant<sequence_id, std::string> compute_for_peer(prefix wanted,
                                                                        precedence urgency);
  /// Extends `loan` by the cached blocks of `wanted`. Returns the tokens that it now holds.
  std::size_t lend(block_table& loan, prefix wanted);
  /// Likewise, and adds a block that a sequence has only begun. The loan can then grow no more.
  std::size_t lend_all(block_table& loan, prefix wanted);

  void release(block_table& table) { pool_.release(table); }

  [[nodiscard]] bool holds(sequence_id id) const { return ranks_.contains(id); }
  /// Whether a sequence holds blocks for a prompt that a peer has yet to compute.
  [[nodiscard]] bool awaits_prefill() const;
  /// Whether its fetch is to end now, since a guaranteed sequence needs the room.
  [[nodiscard]] bool is_recalled(sequence_id id) const { return recalled_ == id; }
  /// False once it is parked or gone.
  [[nodiscard]] bool is_computing(sequence_id id) const;

private:
  struct rank {
    precedence urgency;
    /// False for a stream that another replica has begun, whose client is waiting in mid-sentence.
    bool is_new = true;
    std::uint64_t arrival = 0;

    /// Bounds of the ranks of best effort.
    static rank first_best_effort() {
      return {{true, std::numeric_limits<std::int32_t>::min()}, false};
    }
    static rank last() {
      return {{true, std::numeric_limits<std::int32_t>::max()},
              true,
              std::numeric_limits<std::uint64_t>::max()};
    }

    [[nodiscard]] bool is_best_effort() const { return urgency.is_best_effort; }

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
  void admit(bool is_between_steps);
  bool try_admit(rank place, sequence_state& candidate, bool is_between_steps);
  void refuse_precopy(sequence_id id);
  void fill_batch();
  void plan_probe();
  /// Adds the running sequences before `end`. Returns what is left of `prompt_room`.
  std::size_t add_in_full(ranking::iterator end, std::size_t prompt_room);
  void add_within_allowance(ranking::iterator first, std::size_t prompt_room);
  void add_with_guesses(std::size_t room);
  void add_chunk(rank place, const sequence_state& sequence, std::size_t tokens);
  std::vector<chunk> leave_step();
  void note_newcomer(rank place, sequence_state& sequence);
  void recall_fetch();

  [[nodiscard]] bool step_reaches(rank place) const;
  [[nodiscard]] bool awaits_prefix(rank place, const sequence_state& sequence) const;
  [[nodiscard]] bool has_preempted_elder(rank place) const;
  [[nodiscard]] bool awaits_fetch(rank place, const sequence_state& sequence) const;
  [[nodiscard]] bool fits(const sequence_state& candidate) const;
  [[nodiscard]] bool fits_by_preempting(rank place, const sequence_state& candidate) const;

  void enqueue(ranking::node_type sequence);
  ranking::node_type dequeue(rank place);
  void preempt_last();
  /// The one way out, however a sequence ends.
  void remove(sequence_id id);

  scheduler_limits limits_;
  block_pool pool_;
  ranking running_;
  /// These hold no blocks.
  ranking waiting_;
  /// The tokens of those that have no source.
  std::uint64_t waiting_tokens_ = 0;
  /// In no step: they wait for their transfers, keep room for streams that are moving here, or
  /// have been computed for peers.
  ranking parked_;
  std::unordered_map<sequence_id, rank> ranks_;

  std::unordered_set<sequence_id> for_peers_;
  /// Of the waiting ones.
  std::unordered_set<sequence_id> passed_over_;
  std::vector<fetch_order> fetches_;
  std::vector<sequence_update> news_;

  std::deque<sequence_id> probes_;
  block_id spare_block_;
  sampling_params probe_sampling_{.temperature = 0};

  step_costs costs_;
  bool is_guessing_ = false;
  /// Of best effort's allowance in the last step.
  double saved_seconds_ = 0;
  /// The streams from this rank on have the next turns, and then the prompts.
  rank next_turn_ = rank::first_best_effort();
  /// Guaranteed sequences that the step under way keeps waiting, and what their prompts will take.
  std::map<rank, double> newcomers_;
  std::uint32_t short_steps_ = 0;
  std::optional<sequence_id> recalled_;

  step_batch batch_;
  std::uint32_t rows_ = 0;
  /// Best effort has less than its usual room in the step under way.
  bool is_rationed_ = false;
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

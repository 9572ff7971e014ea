#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>

#include <boost/container/flat_map.hpp>

#include "cluster/fairness/safety_margin.hpp"
#include "cluster/routing/job_load.hpp"
#include "cluster/types/dispatch.hpp"
#include "cluster/types/model_units.hpp"
#include "cluster/types/time.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::cluster {

/// What an attempt would ask of one replica.
struct attempt_demand {
  std::uint32_t sequences = 1;
  /// Of each sequence: its tokens so far, the output that is expected of it, and the most.
  std::uint64_t context = 0;
  std::uint32_t output = 0;
  std::uint32_t max_output = 0;
  /// What the replica would compute of its prompts, and how long that alone would take.
  std::uint64_t prompt_tokens = 0;
  double prompt_seconds = 0;
  /// Those that nobody holds yet, and of those the ones that no prefix index lists.
  std::uint64_t new_blocks = 0;
  std::uint64_t private_blocks = 0;
  bool is_guaranteed = false;
  std::int32_t priority = 0;
  /// Present for a job, which needs only the two above besides.
  std::optional<job_demand> job;
};

/// Seconds until a replica could begin an attempt, by what holds it up. All 0: at once.
struct holdups {
  /// The prompts that it has to compute first.
  double prompts = 0;
  /// Streams that have to end, to free KV blocks or a place in the batch.
  double room = 0;
  /// Streams that have to get ahead, or the prompt would make them miss their target.
  double streams = 0;
  /// Guaranteed requests, which leave the others a small part of each step.
  double guarantees = 0;

  [[nodiscard]] double seconds() const;
};

/// What the other ingresses add to a replica's load.
struct ingress_company {
  /// This one included.
  std::uint32_t ingresses = 1;
  /// What they are thought to send for each request that this one does.
  double echo = 0;
};

/// One router's account of what one replica has to do: its own attempts, token by token, and those
/// of other ingresses as of the last report.
///
/// A stream that has made k tokens and will make h more, each in the step time d, may lose
///
///     slack = (k + h) T - (its time so far) - h d
///
/// to prompts and still average the target T. Its time so far is by the cost model. The clock only
/// moves a bounded margin on T, so a replica that is slowed from outside keeps most of its batch.
class workload {
public:
  void follow(const engine::step_costs& costs, std::uint32_t pool_blocks, double token_target,
              time_point now);
  void follow(const engine::replica_load& reported);
  void follow(const ingress_company& company) { company_ = company; }

  void add(attempt_id attempt, const attempt_demand& demand, time_point now);
  /// Call `recount` after a run of these.
  void progress(const attempt_progress& news, time_point now);
  void remove(attempt_id attempt, time_point now);
  void recount();

  /// `shared_blocks` are those that its attempts hold by the prefix index.
  [[nodiscard]] holdups holdups_for(const attempt_demand& demand, std::uint64_t shared_blocks,
                                    time_point now) const;
  /// When the attempt should be sent, so that it is there as the replica runs out of prompts.
  /// Absent: not before more output has come.
  [[nodiscard]] std::optional<time_point> opening_for(const attempt_demand& demand,
                                                      std::uint64_t shared_blocks,
                                                      time_point now) const;

  /// From its first step to its first token, with the streams that share those steps.
  [[nodiscard]] double prompt_wall_seconds(const attempt_demand& demand) const;
  /// What its sequences add to each step.
  [[nodiscard]] double step_share(const attempt_demand& demand) const;
  /// Of a step without prompts. For a guaranteed attempt only its like count, here and below.
  [[nodiscard]] double step_seconds(bool is_guaranteed = false) const;
  [[nodiscard]] double sequences(bool is_guaranteed = false) const;
  [[nodiscard]] std::uint64_t free_blocks(std::uint64_t shared_blocks) const;
  [[nodiscard]] std::uint64_t private_blocks() const { return own_.private_blocks; }
  [[nodiscard]] std::uint64_t own_sequences() const { return own_.sequences; }
  [[nodiscard]] std::uint64_t foreign_sequences() const { return foreign_sequences_; }
  [[nodiscard]] bool has_attempts() const { return !streams_.empty(); }

private:
  struct stream {
    attempt_demand demand;
    /// For each sequence.
    double made = 0;
    /// Since its first token.
    double seconds = 0;
    bool has_begun = false;
    /// Of its first output and its latest, and the tokens that the first brought.
    time_point began_at;
    time_point heard_at;
    double made_at_first = 0;

    [[nodiscard]] double expected_rest() const;
  };

  struct queued_prompt {
    attempt_id attempt;
    std::uint64_t tokens = 0;
    double seconds = 0;
  };

  /// In the order in which the worker computes them.
  struct prompt_queue {
    std::deque<queued_prompt> prompts;
    double seconds = 0;
    time_point first_began;

    [[nodiscard]] double seconds_left(time_point now) const;
  };

  struct totals {
    std::uint64_t sequences = 0;
    std::uint64_t private_blocks = 0;
    /// Those that were new with each attempt, and all that it has grown by.
    std::uint64_t added_blocks = 0;
    /// Of each step.
    double step_share = 0;
    /// Tokens that its sequences are expected to make yet, and the most for any one.
    double rest = 0;
    double longest_rest = 0;
  };

  [[nodiscard]] prompt_queue& queue_of(bool is_guaranteed) { return queues_.at(is_guaranteed); }
  [[nodiscard]] double planned_token_target(time_point now) const;
  void end_prompt(attempt_id attempt, bool is_guaranteed, time_point now);
  [[nodiscard]] double full_step_seconds() const;
  [[nodiscard]] double guessed_foreign_sequences() const;
  [[nodiscard]] double wait_for_room(const attempt_demand& demand,
                                     std::uint64_t shared_blocks) const;
  [[nodiscard]] double wait_for_guaranteed_room(const attempt_demand& demand) const;
  [[nodiscard]] double wait_for_streams(const attempt_demand& demand) const;

  engine::step_costs costs_;
  std::uint32_t pool_blocks_ = 0;
  /// As the endpoint has it, and as it is planned for.
  double stated_token_target_ = 0;
  double token_target_ = 0;
  safety_margin token_margin_;
  ingress_company company_;

  totals own_;
  totals guaranteed_;
  /// The least of any stream, and what that stream is expected to make yet.
  double slack_ = std::numeric_limits<double>::infinity();
  double tightest_rest_ = 0;
  std::int32_t worst_priority_ = std::numeric_limits<std::int32_t>::min();
  /// Best effort, and guaranteed.
  std::array<prompt_queue, 2> queues_;
  boost::container::flat_map<attempt_id, stream> streams_;

  std::uint64_t foreign_sequences_ = 0;
  std::uint64_t foreign_blocks_ = 0;
  std::uint64_t foreign_prompt_tokens_ = 0;
  engine::replica_load reported_;
  /// Of this router's own, when `reported_` last changed, and the most since.
  std::uint64_t sequences_at_report_ = 0;
  std::uint64_t most_sequences_ = 0;
  std::uint64_t prompt_tokens_ = 0;
  std::uint64_t most_prompt_tokens_ = 0;
};

} // namespace troupe::cluster

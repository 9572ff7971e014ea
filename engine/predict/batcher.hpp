#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "engine/predict/batch_queue.hpp"
#include "engine/predict/batch_sizer.hpp"
#include "engine/predict/open_job.hpp"
#include "engine/predict/rehearsal.hpp"
#include "engine/predict/return_watch.hpp"
#include "engine/types/engine_report.hpp"

namespace troupe::engine {

struct batcher_settings {
  bool has_independent_rows = false;
  std::optional<prediction_request> example;
  std::string (*encode)(const prediction& answer) = nullptr;
  /// Of the jobs that are open at once. One job alone may be larger.
  std::uint64_t most_bytes = std::uint64_t{256} << 20U;
  std::uint32_t most_jobs = 4096;
  /// It has to fit in a frame between nodes.
  std::uint64_t largest_answer_bytes = std::uint64_t{48} << 20U;
};

struct model_call {
  /// Valid until the call ends. Null: ping the model.
  const prediction_request* input = nullptr;
  /// Its `tokens` are rows or padded tokens, and its `readouts` the jobs that it serves.
  step_size size;
};

/// The text of a `prediction_error`.
struct model_refusal {
  std::string reason;
};

using call_result = std::variant<prediction, model_refusal>;

/// Turns jobs into calls of a model, and the results into reports. It has no thread and no clock.
/// Nothing else is asked of it between `begin_call` and `end_call`.
///
/// A batch that the model refuses is halved by jobs, and each half run again, until the job at
/// fault stands alone.
class batcher {
public:
  explicit batcher(batcher_settings settings);

  void submit(sequence_id id, open_job job);
  /// Ends a job that could not be read.
  void reject(sequence_id id, std::string reason);
  void cancel(sequence_id id);
  void probe(sequence_id id);

  /// For how long after the last call's end the next would rather wait for more jobs.
  [[nodiscard]] double patience_seconds() const {
    return probes_.empty() ? returns_.patience_seconds(jobs_.size()) : 0;
  }

  /// Probes go first. Absent: nothing waits.
  std::optional<model_call> begin_call();

  /// It would use a pause to time the model.
  [[nodiscard]] bool wants_to_rehearse() const { return rehearsal_.has_value(); }
  model_call begin_rehearsal();

  void end_call(call_result result, double seconds);

  /// Absent if nothing has happened since the last.
  std::optional<engine_report> take_report();

private:
  enum class purpose : std::uint8_t { jobs, probe, rehearsal };

  using batch = std::vector<row_span>;

  std::optional<batch> next_batch();
  const prediction_request& input_of(const batch& spans);
  [[nodiscard]] bool is_one_whole_job(const batch& spans) const;
  model_call begin(purpose aim, const prediction_request* input, std::uint32_t jobs = 0);

  void end_probe(const call_result& result, double seconds);
  void end_rehearsal(const call_result& result, double seconds);
  void hand_out(const prediction& whole);
  void blame(std::string reason);
  void judge_search();
  /// False if it has had to stop merging.
  bool expect_rows(const prediction& whole, std::uint64_t rows);
  void stop_merging(const std::string& reason);

  void answer(sequence_id id, const prediction& whole);
  void finish(sequence_update last);
  void forget(sequence_id id);

  batcher_settings settings_;
  bool is_merging_;
  std::unordered_map<sequence_id, open_job> jobs_;
  std::uint64_t bytes_ = 0;
  batch_queue queue_;
  batch_sizer sizer_;
  return_watch returns_;
  std::deque<sequence_id> probes_;
  std::uint64_t probes_answered_ = 0;
  std::optional<rehearsal> rehearsal_;
  std::uint64_t batches_at_rehearsal_ = 0;
  bool has_rehearsed_ = false;

  /// The halves of refused batches. The last runs next.
  std::vector<batch> halves_;
  /// A merged batch was refused, and no job in it has been so far.
  bool lacks_culprit_ = false;
  std::uint32_t searches_in_vain_ = 0;

  // Of the call under way.
  purpose purpose_ = purpose::jobs;
  batch batch_;
  prediction_request merged_;
  step_size size_;

  std::uint64_t batches_ = 0;
  std::optional<engine_report> report_;
};

} // namespace troupe::engine

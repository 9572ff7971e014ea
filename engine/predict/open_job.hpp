#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "engine/predict/batch_queue.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// The rows or tokens that a model computes for it, with padding.
std::uint64_t padded_size(const prediction_request& request);

/// A request, and the parts of its answer so far.
class open_job {
public:
  open_job(prediction_request request, std::uint64_t bytes, bool is_guaranteed);

  [[nodiscard]] const prediction_request& request() const { return request_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// 1 for a request that has none.
  [[nodiscard]] std::uint64_t rows() const { return rows_.value_or(1); }

  /// It refers to this job. One without rows runs whole, whatever `may_merge` says.
  [[nodiscard]] job_outline outline(sequence_id id, bool may_merge) const;

  /// Takes the answer to `count` rows from `first` on. Returns whether all rows now have one.
  bool add_part(std::uint64_t first, std::uint64_t count, prediction part);

  /// Gives up its parts, joined in order. Absent if they differ in more than their rows.
  std::optional<prediction> take_answer();

  void drop_parts();

private:
  prediction_request request_;
  std::uint64_t bytes_;
  bool is_guaranteed_;
  std::optional<std::uint64_t> rows_;
  /// By their first rows.
  std::map<std::uint64_t, prediction> parts_;
  std::uint64_t answered_rows_ = 0;
};

} // namespace troupe::engine

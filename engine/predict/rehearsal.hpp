#pragma once

#include <cstdint>

#include "engine/predict/batch_sizer.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// Times a model on growing batches of its example, so that its costs are known before its load.
/// A batch cannot be interrupted, so it ends before one would keep a request waiting for long.
class rehearsal {
public:
  /// Of the batch before the next.
  static constexpr double longest_seconds = 0.05;

  /// Only with `may_grow` are the example's rows repeated.
  rehearsal(prediction_request example, bool may_grow);

  [[nodiscard]] const prediction_request& batch() const { return batch_; }

  /// Tells the sizer what `batch` took. Returns whether another follows.
  bool advance(double seconds, batch_sizer& sizer);

private:
  prediction_request batch_;
  bool may_grow_;
  std::uint32_t runs_at_this_size_ = 0;
};

} // namespace troupe::engine

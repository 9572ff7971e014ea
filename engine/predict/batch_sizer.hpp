#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/predict/batch_queue.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// Learns what a model's batches cost, and from that how large they should be.
///
/// A batch of n rows or tokens takes `fixed + n * each` seconds. Batches grow until the fixed part
/// is 2% of their time, which keeps the throughput, but to no more than 0.1 s or four times the
/// fixed part, which keeps the latency. They stop short of that where a larger size has proved
/// slower for each row, and never outgrow the largest so far by more than four times.
class batch_sizer {
public:
  void record(std::uint64_t size, double seconds);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  [[nodiscard]] double fixed_seconds() const { return fixed_seconds_; }

  /// Now and then it is twice the limit, so that one bad measurement cannot hold batches down. A
  /// batch may hold as much padding as its fixed cost would buy.
  [[nodiscard]] batch_room room() const;

  /// Whether live batches have shown enough to set prices by.
  [[nodiscard]] bool has_seen_enough() const;

  /// The first time, and then whenever they have changed by much. Without `is_merging`, a step
  /// holds what requests have lately held.
  std::optional<step_costs> take_costs(bool is_merging);

private:
  struct sample {
    double size = 1;
    double seconds = 0;

    [[nodiscard]] double seconds_each() const { return seconds / size; }
  };

  /// The latest batches of about one size.
  struct size_class {
    std::array<sample, 7> latest;
    std::uint64_t count = 0;

    /// One of the faster, since a batch that loses its core only ever takes longer.
    [[nodiscard]] sample typical() const;
  };

  void learn();
  void fit_line(const std::vector<sample>& points);

  /// By the power of two below the size.
  std::map<std::uint64_t, size_class> classes_;
  std::uint64_t batches_ = 0;
  double total_seconds_ = 0;
  double usual_size_ = 1;
  double fixed_seconds_ = 0;
  double seconds_each_ = 0;
  std::uint64_t limit_ = 8;
  bool has_learnt_more_ = false;
  std::optional<step_costs> published_;
};

} // namespace troupe::engine

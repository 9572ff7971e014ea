#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe::engine {

struct ended_batch {
  double seconds = 0;
  /// What a batch of any size takes.
  double fixed_seconds = 0;
  /// The jobs that it has answered, and those that are still open.
  std::size_t answered = 0;
  std::size_t open = 0;
};

/// Decides whether the next batch waits for the clients of the last.
///
/// Clients that ask again as soon as they have their answers otherwise form two groups that take
/// turns, and each waits out the other's batch. Where most of a batch's time is fixed, one batch
/// for both takes little longer than one for either, and halves everybody's wait.
///
/// It waits for at most a quarter of the fixed time. Each time that they do not come back, it does
/// without for twice as many batches.
class return_watch {
public:
  void begin(const ended_batch& batch);

  /// From the end of the batch. 0 once there is nothing to wait for.
  [[nodiscard]] double patience_seconds(std::size_t open) const;

  /// The next batch begins with this many jobs open.
  void end(std::size_t open);

private:
  ended_batch last_;
  bool is_watching_ = false;
  std::uint32_t batches_to_skip_ = 0;
  std::uint32_t next_skip_ = 0;
};

} // namespace troupe::engine

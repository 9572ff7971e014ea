#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe::cluster {

/// The evidence that one request crashes or hangs workers.
///
/// After two crashes with it present it runs alone, and only a crash while it does is its fault.
/// Running alone holds up a whole replica, so a suspect that gets on well may join the batch again,
/// once. No request is thus present at more than four crashes.
class suspicion {
public:
  static constexpr std::uint32_t crashes_to_isolate = 2;
  /// For each of its sequences.
  static constexpr std::size_t tokens_to_rejoin = 32;

  [[nodiscard]] bool has_seen_crash() const { return crashes_ > 0; }
  [[nodiscard]] bool runs_alone() const { return crashes_ >= crashes_to_isolate; }

  /// Its worker crashed or hung while running it. Returns whether it is to blame.
  [[nodiscard]] bool witness_crash() { return ++crashes_ > crashes_to_isolate; }

  /// Returns whether that has ended its isolation.
  [[nodiscard]] bool progress(std::size_t tokens, std::size_t sequences) {
    if (!runs_alone() || has_rejoined_) {
      return false;
    }
    tokens_alone_ += tokens;
    has_rejoined_ = tokens_alone_ >= tokens_to_rejoin * sequences;
    if (has_rejoined_) {
      --crashes_;
    }
    return has_rejoined_;
  }

private:
  std::uint32_t crashes_ = 0;
  std::size_t tokens_alone_ = 0;
  bool has_rejoined_ = false;
};

} // namespace troupe::cluster

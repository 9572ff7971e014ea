#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::cluster {

/// How one revision has served one ingress's requests since a rollout began.
struct revision_trial {
  std::string endpoint;
  /// The rollout's `id`.
  std::uint64_t rollout = 0;
  std::uint64_t revision = 0;
  /// Those that it failed and the other revision then served, streams that it broke off, and 503s
  /// from ready replicas while there was no other revision to try.
  std::uint64_t failures = 0;
  /// Served requests by the time to the first byte of their answers. Entry i counts those that took
  /// up to 2^(i/4) ms.
  std::vector<std::uint64_t> latencies;
  /// The ingress has yet to read the model's tokenizer or signature, and why it cannot, if so.
  bool is_loading = false;
  std::string load_error;

  void add_served(double seconds);
  revision_trial& operator+=(const revision_trial& more);

  [[nodiscard]] std::uint64_t served() const;
  /// The time within which that share of them was answered.
  [[nodiscard]] double seconds_for(double share) const;

  bool operator==(const revision_trial&) const = default;
};

} // namespace troupe::cluster

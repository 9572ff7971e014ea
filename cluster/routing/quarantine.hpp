#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

inline constexpr std::chrono::minutes quarantine_time{10};
inline constexpr std::size_t max_quarantined_inputs = 1024;

/// The seed is left out, since the ingress draws one for each request that has none. The revision
/// is in, so that new workers, which may have the cure, get to try the input.
[[nodiscard]] input_fingerprint fingerprint_of(std::string_view endpoint, std::uint64_t revision,
                                               std::span<const engine::sequence_request> sequences);

/// The inputs that are refused because they have crashed or hung a worker by themselves. When it is
/// full, the one with the least time left goes.
class quarantine {
public:
  void blame(input_fingerprint input, time_point now);
  /// Takes over what another ingress has blamed.
  void learn(std::span<const quarantined_input> inputs, time_point now);

  /// Absent: it may run.
  [[nodiscard]] std::optional<std::chrono::seconds> time_left(input_fingerprint input,
                                                              time_point now) const;
  /// Only those that were blamed here, so that no two nodes can keep one alive between them.
  [[nodiscard]] std::vector<quarantined_input> own_inputs(time_point now) const;

private:
  struct term {
    time_point until;
    bool is_own = false;
  };

  void add(input_fingerprint input, term next);

  std::map<input_fingerprint, term> terms_;
};

} // namespace troupe::cluster

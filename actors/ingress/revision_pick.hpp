#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace troupe::actors {

/// Which revision one try at a request goes to, while its endpoint has two.
struct revision_pick {
  /// From 0 to 99. The current revision gets those below its percentage.
  std::uint32_t draw = 0;
  /// That of the first try, if this is the second.
  std::optional<std::uint64_t> tried;
  /// A copy of the request has been kept for a second try.
  bool has_copy = false;

  // The directory fills in the rest.
  std::string endpoint;
  /// 0: nobody judges that endpoint's revision.
  std::uint64_t rollout = 0;
  /// Otherwise it is on probation.
  bool has_rival = false;
  std::uint64_t revision = 0;
  /// It is the one that has served before.
  bool is_proven = false;

  [[nodiscard]] bool can_switch() const { return has_rival && has_copy; }
};

} // namespace troupe::actors

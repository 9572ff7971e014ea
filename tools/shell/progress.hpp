#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tools/shell/session.hpp"
#include "tools/shell/syntax/command.hpp"

namespace troupe::tools::shell {

inline constexpr parameter timeout_flag{"--timeout SECONDS",
                                        "Fail if it takes longer (default: no limit)"};

/// Follows a change that the cluster makes in its own time.
class progress {
public:
  /// Gets the replicas, and says what is left to wait for, if anything.
  using check = std::function<std::optional<std::string>(const json& replicas)>;

  /// Throws for a wrong `timeout_flag`, so it is made before the change is.
  progress(const session& shell, const arguments& given);

  /// Says on standard error what becomes of each replica meanwhile, or of those of one `endpoint`.
  /// Throws for a timeout or Ctrl-C, neither of which undoes the change.
  void await(const check& remaining, std::string_view endpoint = "") const;

private:
  const session& shell_;
  std::optional<std::uint32_t> timeout_seconds_;
};

} // namespace troupe::tools::shell

#pragma once

#include <source_location>
#include <string_view>

namespace troupe {

[[noreturn]] void abort_on_broken_invariant(std::string_view claim, std::source_location where);

/// Aborts the process, in every build, unless `holds`. For bugs only: input must never trip one.
inline void invariant(bool holds, std::string_view claim,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    abort_on_broken_invariant(claim, where);
  }
}

} // namespace troupe

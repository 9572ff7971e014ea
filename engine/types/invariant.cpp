#include "engine/types/invariant.hpp"

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

namespace troupe {

void abort_on_broken_invariant(std::string_view claim, std::source_location where) {
  fmt::print(stderr, "broken invariant at {}:{}: {}\n", where.file_name(), where.line(), claim);
  std::abort();
}

} // namespace troupe

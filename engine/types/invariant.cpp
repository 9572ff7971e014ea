#include "engine/types/invariant.hpp"

#include <cstdio>
#include <cstdlib>

namespace troupe {

void abort_on_broken_invariant(std::string_view claim, std::source_location where) {
  std::fprintf(stderr, "broken invariant at %s:%u: %.*s\n", where.file_name(), where.line(),
               static_cast<int>(claim.size()), claim.data());
  std::abort();
}

} // namespace troupe

#include "transport/process/file_descriptor.hpp"

#include <algorithm>

namespace troupe::transport {

void close_files_above(int last_kept) {
  if (::close_range(static_cast<unsigned>(last_kept) + 1, ~0U, 0) == 0) {
    return;
  }
  // Kernels before 5.9, and some containers, lack the call.
  const long limit = std::min(::sysconf(_SC_OPEN_MAX), 1L << 20U);
  for (int number = last_kept + 1; number < limit; ++number) {
    ::close(number);
  }
}

} // namespace troupe::transport

#include "engine/cpu/system/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "engine/types/model_source.hpp"

namespace troupe::engine::cpu {

mapping::mapping(void* start, std::size_t bytes) : start_(nullptr, unmap{bytes}) {
  if (start == MAP_FAILED) {
    throw model_error(fmt::format("cannot map {} MiB of memory: {}", bytes >> 20,
                                  std::generic_category().message(errno)));
  }
  start_.reset(static_cast<std::byte*>(start));
  madvise(start, bytes, MADV_HUGEPAGE);
  // A core dump would otherwise be as large as the model, and hold users' prompts.
  madvise(start, bytes, MADV_DONTDUMP);
}

mapping mapping::anonymous(std::size_t bytes) {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return {mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0), bytes};
}

mapping mapping::of_file(int descriptor, std::size_t bytes) {
  mapping file(mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0), bytes);
  // Linux before 5.14 refuses this, and the first step then faults the pages in.
  madvise(file.data(), bytes, MADV_POPULATE_READ);
  return file;
}

void mapping::release(index_range bytes) const {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t first = round_up(bytes.first, page);
  const std::size_t end = bytes.end() / page * page;
  if (first < end) {
    madvise(data() + first, end - first, MADV_DONTNEED);
  }
}

void mapping::unmap::operator()(std::byte* start) const {
  munmap(start, bytes);
}

} // namespace troupe::engine::cpu

#pragma once

#include <cstddef>
#include <memory>

#include "engine/cpu/kernels/layout.hpp"

namespace troupe::engine::cpu {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Mapped memory, in huge pages where the system grants them. Failing to map throws `model_error`.
class mapping {
public:
  /// Zeros that take up memory only once they are written.
  static mapping anonymous(std::size_t bytes);

  /// Read-only, resident at once, and shared with every process that maps the file.
  static mapping of_file(int descriptor, std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return start_.get(); }

  /// Returns the whole pages within `bytes` of an anonymous mapping to the system.
  void release(index_range bytes) const;

private:
  struct unmap {
    std::size_t bytes;
    void operator()(std::byte* start) const;
  };

  mapping(void* start, std::size_t bytes);

  std::unique_ptr<std::byte, unmap> start_;
};

} // namespace troupe::engine::cpu

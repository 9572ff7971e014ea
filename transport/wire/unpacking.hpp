#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <msgpack.hpp>

namespace troupe::transport::wire {

/// Within the allocator's cache for each thread.
inline constexpr std::size_t first_chunk_bytes = 1000;

/// Has strings point into the bytes that they are read from.
inline bool leave_in_place(msgpack::type::object_type /*type*/, std::size_t /*size*/,
                           void* /*context*/) {
  return true;
}

/// msgpack makes room for as many entries as a container claims to have, before it reads any. These
/// limits keep that in proportion to `bytes`. Throws `msgpack::unpack_error`.
inline msgpack::unpack_limit limit_for(std::string_view bytes, std::size_t max_depth) {
  // Up to here, false claims at every depth come to a few megabytes.
  constexpr std::size_t harmless_bytes = 4096;
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): msgpack calls them by name.
  struct walker : msgpack::null_visitor {
    std::size_t levels_left = 0;

    bool start_array(std::uint32_t /*entries*/) { return levels_left-- > 0; }
    bool start_map(std::uint32_t /*entries*/) { return levels_left-- > 0; }
    bool end_array() { return ++levels_left > 0; }
    bool end_map() { return ++levels_left > 0; }
  };
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  const std::size_t size = bytes.size();
  if (walker walk{.levels_left = max_depth};
      size > harmless_bytes && !msgpack::parse(bytes.data(), bytes.size(), walk)) {
    throw msgpack::parse_error("it is cut short, or nests too deep");
  }
  return {size, size, size, size, size, max_depth};
}

} // namespace troupe::transport::wire

#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

namespace troupe::transport::wire {

/// One message between processes, in msgpack: `[version, kind, {field: value, ...}]`.
///
/// A reader skips fields and kinds that it does not know, and gives missing fields their defaults,
/// so a release may add either and still talk to the one before it.
using frame = std::vector<char>;

/// Rises only for a change that an older reader would misread.
inline constexpr std::uint32_t version = 1;

/// A frame is garbled, or of another version.
class wire_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::transport::wire

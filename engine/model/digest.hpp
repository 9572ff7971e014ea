#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "engine/model/architecture.hpp"

namespace troupe::engine {

/// A hash of contents, the same on every machine. The digests of parts add up in any order, so
/// threads may share the work in any way. It tells models apart, and is no defence against forgery.
struct digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  digest& operator+=(const digest& part);
};

/// Each part of one sum has a `place` of its own, so that swapping two changes the sum.
digest digest_of(std::span<const std::byte> bytes, std::uint64_t place);

/// Of all that changes what is computed for a token.
digest digest_of(const architecture& shape);

/// 32 hex digits.
std::string to_string(const digest& sum);

} // namespace troupe::engine

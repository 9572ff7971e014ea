#pragma once

#include <cstdint>

namespace troupe::engine {

/// An index into a model's vocabulary.
using token_id = std::int32_t;

/// Names one sequence within one engine. Whoever submits the sequence picks it, and never twice.
enum class sequence_id : std::uint64_t {};

/// An index into a replica's KV pool.
enum class block_id : std::uint32_t {};

/// Tokens in one KV block. Attention is tiled by it, so it is part of the numerics.
inline constexpr std::uint32_t block_tokens = 64;

} // namespace troupe::engine

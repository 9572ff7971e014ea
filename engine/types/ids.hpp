#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe::engine {

/// An index into a model's vocabulary.
using token_id = std::int32_t;

/// A picture stands in a prompt as negative ids, each hashed from the input that the model gets in
/// its place. So whatever goes by tokens, as the prefix cache does, tells pictures apart.
constexpr bool is_picture_token(token_id token) {
  return token < 0;
}

/// Names one sequence within one engine. Whoever submits the sequence picks it, and never twice.
enum class sequence_id : std::uint64_t {};

/// An index into a replica's KV pool.
enum class block_id : std::uint32_t {};

/// Tokens in one KV block. Attention is tiled by it, so it is part of the numerics.
inline constexpr std::uint32_t block_tokens = 64;

constexpr std::size_t blocks_for(std::size_t tokens) {
  return (tokens + block_tokens - 1) / block_tokens;
}

} // namespace troupe::engine

#include "engine/model/digest.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace troupe::engine {

digest& digest::operator+=(const digest& part) {
  high += part.high;
  low += part.low;
  return *this;
}

digest digest_of(std::span<const std::byte> bytes, std::uint64_t place) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), place);
  return {hash.high64, hash.low64};
}

// The bindings name every field, so that a new one does not compile until it is considered here.
digest digest_of(const architecture& shape) {
  const auto& [family, vocabulary_size, max_context, hidden_size, heads, kv_heads, head_size,
               attention_scale, norm, norm_epsilon, feed_forward, rotary, layers, takes_pictures,
               is_causal] = shape;
  std::string text = fmt::format(
      "{} {} {} {} {} {:a} {} {:a} {}", vocabulary_size, hidden_size, heads, kv_heads, head_size,
      attention_scale, static_cast<int>(norm), norm_epsilon, static_cast<int>(feed_forward));
  text += is_causal ? "" : " acausal";
  if (rotary) {
    const auto& [inverse_frequencies, magnitude] = *rotary;
    text += fmt::format(" rotary {:a} {:a}", magnitude, fmt::join(inverse_frequencies, " "));
  }
  for (const auto& [sliding_window, feed_forward_size, routing] : layers) {
    const auto [experts, active, normalize] = routing.value_or(expert_routing{});
    text += fmt::format(" layer {} {} {} {} {}", sliding_window.value_or(0), feed_forward_size,
                        experts, active, normalize);
  }
  return digest_of(std::as_bytes(std::span(text)), 0);
}

std::string to_string(const digest& sum) {
  return fmt::format("{:016x}{:016x}", sum.high, sum.low);
}

} // namespace troupe::engine

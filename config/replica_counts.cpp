#include "config/replica_counts.hpp"

#include <fmt/core.h>

#include "config/values.hpp"

namespace troupe::config {

replica_range parse_replica_range(std::string_view text, std::uint32_t lowest) {
  const std::size_t colon = text.find(':');
  const std::uint32_t least = parse_whole_number(text.substr(0, colon), lowest, max_replicas);
  if (colon == std::string_view::npos) {
    return {least, least};
  }
  return {least, parse_whole_number(text.substr(colon + 1), least, max_replicas)};
}

replica_range parse_prefill_replicas(std::string_view text) {
  return parse_replica_range(text, 0);
}

void set_split(endpoint_settings& endpoint, split_replicas split) {
  endpoint.replicas = {split.prefill.min + split.decode.min, split.prefill.max + split.decode.max};
  endpoint.split = split;
}

std::uint32_t wanted_prefillers(const endpoint_settings& endpoint) {
  return endpoint.split ? endpoint.split->prefill.min : 0;
}

std::uint32_t wanted_decoders(const endpoint_settings& endpoint) {
  return endpoint.split ? endpoint.split->decode.min : endpoint.replicas.min;
}

std::uint32_t most_decoders(const endpoint_settings& endpoint) {
  return endpoint.split ? endpoint.split->decode.max : endpoint.replicas.max;
}

std::string to_string(replica_range range) {
  return range.min == range.max ? std::to_string(range.min)
                                : fmt::format("{}:{}", range.min, range.max);
}

std::string to_string(const split_replicas& split) {
  return fmt::format("prefill {} and decode {}", to_string(split.prefill), to_string(split.decode));
}

} // namespace troupe::config

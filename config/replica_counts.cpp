#include "config/replica_counts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

replica_range parse_range(std::string_view text, std::uint32_t highest) {
  const std::size_t colon = text.find(':');
  const std::uint32_t least = parse_whole_number(text.substr(0, colon), 0, highest);
  if (colon == std::string_view::npos) {
    return {least, least};
  }
  return {least, parse_whole_number(text.substr(colon + 1), least, highest)};
}

} // namespace

replica_range parse_serving_range(std::string_view text, std::uint32_t highest) {
  const replica_range range = parse_range(text, highest);
  if (range.max == 0) {
    throw config_error(
        "a maximum of '0' would serve nothing; to scale to zero, give a range such as 0:1");
  }
  return range;
}

replica_range parse_prefill_replicas(std::string_view text) {
  return parse_range(text, max_replicas);
}

replica_range parse_concurrency(std::string_view text) {
  return parse_serving_range(text, max_concurrency);
}

void set_concurrency(endpoint_settings& endpoint, replica_range concurrency) {
  endpoint.replicas = {std::min(concurrency.min, 1U), std::min(concurrency.max, max_replicas)};
  endpoint.scaling.concurrency = concurrency;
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

std::string counts_text(const endpoint_settings& endpoint) {
  if (endpoint.split) {
    return to_string(*endpoint.split);
  }
  const auto& concurrency = endpoint.scaling.concurrency;
  return concurrency ? "concurrency " + to_string(*concurrency)
                     : "replicas " + to_string(endpoint.replicas);
}

std::string to_string(replica_range range) {
  return range.min == range.max ? std::to_string(range.min)
                                : fmt::format("{}:{}", range.min, range.max);
}

std::string to_string(const split_replicas& split) {
  return fmt::format("prefill {} and decode {}", to_string(split.prefill), to_string(split.decode));
}

} // namespace troupe::config

#include "tools/shell/replica_range.hpp"

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/replica_counts.hpp"
#include "tools/shell/json_values.hpp"

namespace troupe::tools::shell {

std::string replicas_text(const json& range) {
  if (!range.is_object()) {
    return text_of(range);
  }
  const std::string least = text_at(range, "min");
  const std::string most = text_at(range, "max");
  return least == most ? least : fmt::format("{}:{}", least, most);
}

bool is_count_key(std::string_view key) {
  return key == "replicas" || key == "concurrency" || key == "prefill" || key == "decode";
}

json parse_replica_range(std::string_view key, std::string_view text) {
  try {
    const auto parse = key == "concurrency" ? config::parse_concurrency : config::parse_replicas;
    const config::replica_range range =
        key == "prefill" ? config::parse_prefill_replicas(text) : parse(text);
    return {{"min", range.min}, {"max", range.max}};
  } catch (const config::config_error& error) {
    throw config::config_error(fmt::format("{}: {}", key, error.what()));
  }
}

} // namespace troupe::tools::shell

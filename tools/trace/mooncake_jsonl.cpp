#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/trace/formats.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

using nlohmann::json;

constexpr double mooncake_block_tokens = 512;

[[noreturn]] void reject_value(const line_reader& lines, std::string_view key, const json& value,
                               std::string_view wanted) {
  // Printing recurses, so a deeply nested value is only named.
  const std::string shown = value.is_structured() ? fmt::format("an {}", value.type_name())
                                                  : transport::printable(value.dump(), 60);
  lines.reject_line(fmt::format("{} is {}, but must be {}", key, shown, wanted));
}

const json& required(const line_reader& lines, const json& record, const char* key) {
  const auto found = record.find(key);
  if (found == record.end()) {
    lines.reject_line(fmt::format("{} is missing", key));
  }
  return *found;
}

seconds read_arrival(const line_reader& lines, const json& record) {
  const json& value = required(lines, record, "timestamp");
  if (!value.is_number()) {
    reject_value(lines, "timestamp", value, "a number of milliseconds");
  }
  return std::chrono::duration<double, std::milli>(value.get<double>());
}

std::uint32_t read_count(const line_reader& lines, const json& record, const char* key) {
  const json& value = required(lines, record, key);
  const double count = value.is_number() ? value.get<double>() : NAN;
  if (count != std::floor(count) || count < 0 || count > longest_sequence) {
    reject_value(lines, key, value, fmt::format("a whole number up to {}", longest_sequence));
  }
  return static_cast<std::uint32_t>(count);
}

std::vector<std::uint64_t> read_block_ids(const line_reader& lines, const json& record) {
  const auto found = record.find("hash_ids");
  if (found == record.end() || found->is_null()) {
    return {};
  }
  if (!found->is_array()) {
    reject_value(lines, "hash_ids", *found, "a list of integers");
  }
  std::vector<std::uint64_t> ids;
  for (const json& id : *found) {
    // Past 2^53, two ids written with a point could read as one.
    const bool is_whole = id.is_number_float() && std::abs(id.get<double>()) < 0x1p53 &&
                          id.get<double>() == std::floor(id.get<double>());
    if (!id.is_number_integer() && !is_whole) {
      reject_value(lines, "one of hash_ids", id, "an integer");
    }
    ids.push_back(static_cast<std::uint64_t>(id.get<std::int64_t>()));
  }
  return ids;
}

} // namespace

trace read_mooncake_jsonl(line_reader& lines) {
  trace read{.block_tokens = mooncake_block_tokens};
  do {
    const json record = json::parse(lines.line(), nullptr, /*allow_exceptions=*/false);
    if (!record.is_object()) {
      lines.reject_line(fmt::format("'{}' is not a JSON object; give one whole request a line",
                                    transport::printable(lines.line(), 60)));
    }
    read.requests.push_back({.arrival = read_arrival(lines, record),
                             .input_tokens = read_count(lines, record, "input_length"),
                             .output_tokens = read_count(lines, record, "output_length"),
                             .block_ids = read_block_ids(lines, record)});
  } while (lines.advance());
  return read;
}

} // namespace troupe::tools

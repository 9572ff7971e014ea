#include "config/request_log_key.hpp"

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

double read_retention(const entry& item) {
  constexpr double least = 1;
  constexpr double most = 3'650 * 86'400;
  // A bare 7 that is meant as days would delete nearly all.
  if (item.scalar().find_first_not_of("0123456789.") == std::string::npos) {
    throw config_error("it has no unit; write it as \"7d\" or \"12h\"");
  }
  return parse_seconds(item.string(), least, most);
}

key_rules request_log_keys(request_log_settings& log) {
  return {
      {"sample",
       [&](const entry& item) { log.sample = parse_number(item.number(), 0, 1); },
       {.type = value::kind::real, .text = fmt::format("{}", log.sample)}},
      {"keep",
       [&](const entry& item) { log.keep_seconds = read_retention(item); },
       {.type = value::kind::string, .text = format_seconds(log.keep_seconds)}},
      {"max_size",
       [&](const entry& item) { log.max_bytes = parse_memory(item.scalar()); },
       {.type = value::kind::string, .text = format_memory(log.max_bytes)}},
  };
}

} // namespace

key_rule request_log_key(std::optional<request_log_settings>& log) {
  const auto read = [&log](const entry& item) {
    if (item.type() == value::kind::table) {
      item.read_keys(request_log_keys(log.emplace()));
    } else if (item.type() == value::kind::boolean) {
      log = item.boolean() ? std::optional(request_log_settings{}) : std::nullopt;
    } else {
      throw config_error("it must be true, false or a table such as { sample = 0.1 }");
    }
  };
  return {"request_log", read,
          log ? written_table(request_log_keys(*log)) : value{.type = value::kind::null}};
}

} // namespace troupe::config

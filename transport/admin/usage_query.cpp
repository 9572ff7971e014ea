#include "transport/admin/usage_query.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <sstream>

#include <fmt/format.h>

#include "engine/types/request_error.hpp"
#include "transport/admin/parameters.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::admin {
namespace {

[[noreturn]] void refuse_parameter(const std::string& name, std::string_view expected,
                                   std::string_view given) {
  throw engine::request_error(
      engine::request_fault::invalid, name,
      fmt::format("'{}' must be {}, but is '{}'.", name, expected, json::excerpt(given)));
}

/// Only `group_by` may be given twice, and its values are then joined.
std::map<std::string, std::string> read_parameters(std::string_view query, name_list known) {
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : split_query(query, known)) {
    const auto [place, is_new] = values.try_emplace(name, value);
    if (!is_new && name != "group_by") {
      refuse_parameter(name, "given once", place->second + "," + value);
    }
    place->second += is_new ? "" : "," + value;
  }
  return values;
}

/// Takes the parts of a time from the front of a text.
class time_reader {
public:
  explicit time_reader(std::string_view text) : rest_(text) {}

  /// Since 1970. Absent if the text is no time.
  std::optional<std::chrono::seconds> read(std::chrono::seconds now) {
    using std::chrono::days, std::chrono::hours, std::chrono::minutes, std::chrono::seconds;
    constexpr std::int64_t latest_second = 99'999'999'999;
    constexpr std::int64_t earliest_second = 100'000'000;
    const std::int64_t first = number(latest_second);
    seconds time(first);
    if (skip("-")) {
      time = date_in(first);
    } else if (skip("s")) {
      time = now - seconds(first);
    } else if (skip("m")) {
      time = now - minutes(first);
    } else if (skip("h")) {
      time = now - hours(first);
    } else if (skip("d")) {
      time = now - days(first);
    } else if (first > 0 && first < earliest_second) {
      // More likely `20260314` or a length without its unit than a time in the early 1970s.
      return std::nullopt;
    }
    return is_valid_ && rest_.empty() ? std::optional(time) : std::nullopt;
  }

private:
  std::chrono::seconds date_in(std::int64_t year_number) {
    using std::chrono::day, std::chrono::month, std::chrono::seconds, std::chrono::sys_days,
        std::chrono::year, std::chrono::year_month_day;
    const month its_month(static_cast<unsigned>(number(12)));
    is_valid_ = is_valid_ && skip("-") && year_number >= 1970 && year_number <= 9999;
    const year_month_day date(year(static_cast<int>(year_number)), its_month,
                              day(static_cast<unsigned>(number(31))));
    is_valid_ = is_valid_ && date.ok();
    seconds time = sys_days(date).time_since_epoch();
    if (!skip("Tt ")) {
      return time;
    }
    time += clock_time();
    if (skip(":")) {
      time += seconds(number(60));
    }
    if (skip(".")) {
      number(999'999'999);
    }
    // A plus sign that was not escaped arrives as a space.
    if (skip("+ ")) {
      return time - clock_time();
    }
    if (skip("-")) {
      return time + clock_time();
    }
    skip("Zz");
    return time;
  }

  std::chrono::minutes clock_time() {
    const std::chrono::hours hour(number(24));
    is_valid_ = is_valid_ && skip(":");
    return hour + std::chrono::minutes(number(59));
  }

  std::int64_t number(std::int64_t most) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    is_valid_ = is_valid_ && error == std::errc() && value >= 0 && value <= most;
    rest_ = {end, rest_.end()};
    return is_valid_ ? value : 0;
  }

  bool skip(std::string_view any_of) {
    const bool is_there = rest_.find_first_of(any_of) == 0;
    rest_.remove_prefix(is_there ? 1 : 0);
    return is_there;
  }

  std::string_view rest_;
  bool is_valid_ = true;
};

std::chrono::seconds time_parameter(const std::string& name, const std::string& text,
                                    std::chrono::milliseconds now) {
  const auto time = time_reader(text).read(std::chrono::floor<std::chrono::seconds>(now));
  if (!time) {
    refuse_parameter(name,
                     "a time such as 2026-03-14 or 2026-03-14T09:30Z, seconds since 1970, or a "
                     "time ago such as 15m, 2h or 7d",
                     text);
  }
  return *time;
}

void read_grouping(const std::string& text, cluster::usage_query& query) {
  static const std::map<std::string, std::uint32_t> periods{
      {"minute", 1}, {"hour", 60}, {"day", 24 * 60}};
  query.by_tenant = false;
  query.by_endpoint = false;
  std::string spaced = text;
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words(spaced);
  for (std::string word; words >> word;) {
    if (word == "tenant") {
      query.by_tenant = true;
    } else if (word == "endpoint") {
      query.by_endpoint = true;
    } else if (periods.contains(word) && query.period_minutes == 0) {
      query.period_minutes = periods.at(word);
    } else if (word != "none") {
      refuse_parameter("group_by",
                       "none, or a list of tenant, endpoint and one of minute, hour and day", text);
    }
  }
}

} // namespace

cluster::usage_query decode_usage_query(std::string_view query, std::chrono::milliseconds now) {
  using std::chrono::minutes;
  cluster::usage_query wanted;
  for (const auto& [name, value] :
       read_parameters(query, {"tenant", "endpoint", "since", "until", "group_by"})) {
    if (name == "tenant") {
      wanted.tenant = value;
    } else if (name == "endpoint") {
      wanted.endpoint = value;
    } else if (name == "since") {
      wanted.since = std::chrono::floor<minutes>(time_parameter(name, value, now)).count();
    } else if (name == "until") {
      wanted.until = std::chrono::ceil<minutes>(time_parameter(name, value, now)).count();
      if (wanted.until < wanted.since) {
        refuse_parameter(name, "later than 'since'", value);
      }
    } else {
      read_grouping(value, wanted);
    }
  }
  return wanted;
}

std::string decode_request_query(std::string_view query) {
  std::string id = read_parameters(query, {"id"})["id"];
  if (id.empty()) {
    refuse_parameter("id", "a request's id", id);
  }
  return id;
}

} // namespace troupe::transport::admin

#include "transport/tensors/datetimes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <chrono>

namespace troupe::transport::tensors {
namespace {

namespace chrono = std::chrono;

/// Once a step has failed, what the later ones return means nothing.
class datetime_scanner {
public:
  explicit datetime_scanner(std::string_view text) : rest_(text) {}

  bool take_any(std::string_view letters) {
    const bool is_there = rest_.find_first_of(letters) == 0;
    rest_.remove_prefix(is_there ? 1 : 0);
    return is_there;
  }

  void expect_any(std::string_view letters) { has_failed_ |= !take_any(letters); }

  std::string_view digits(std::size_t least, std::size_t most) {
    const std::string_view found =
        rest_.substr(0, std::min(rest_.find_first_not_of("0123456789"), most));
    rest_.remove_prefix(found.size());
    has_failed_ |= found.size() < least;
    return found;
  }

  int number(std::size_t least_digits, std::size_t most_digits, int highest) {
    const std::string_view found = digits(least_digits, most_digits);
    int result = 0;
    std::from_chars(found.begin(), found.end(), result);
    has_failed_ |= result > highest;
    return result;
  }

  chrono::year_month_day date() {
    const chrono::year year(number(4, 4, 9999));
    expect_any("-/.");
    const chrono::month month(number(1, 2, 12));
    expect_any("-/.");
    return year / month / number(1, 2, 31);
  }

  chrono::minutes offset() {
    take_any(" ");
    const bool is_behind = take_any("-");
    if (!is_behind && !take_any("+")) {
      take_any("Zz");
      return {};
    }
    const chrono::hours hours(number(2, 2, 23));
    const bool has_minutes = take_any(":") || !rest_.empty();
    const chrono::minutes size = hours + chrono::minutes(has_minutes ? number(2, 2, 59) : 0);
    return is_behind ? -size : size;
  }

  [[nodiscard]] bool has_read_all() const { return !has_failed_ && rest_.empty(); }

private:
  std::string_view rest_;
  bool has_failed_ = false;
};

} // namespace

std::optional<std::string> iso_datetime(std::string_view text) {
  datetime_scanner scanner(text);
  const chrono::year_month_day date = scanner.date();
  chrono::seconds since_midnight{};
  std::string_view fraction;
  if (scanner.take_any("Tt ")) {
    since_midnight += chrono::hours(scanner.number(1, 2, 23));
    scanner.expect_any(":");
    since_midnight += chrono::minutes(scanner.number(2, 2, 59));
    if (scanner.take_any(":")) {
      since_midnight += chrono::seconds(scanner.number(2, 2, 59));
      fraction = scanner.take_any(".,") ? scanner.digits(1, 9) : "";
    }
    since_midnight -= scanner.offset();
  }
  if (!scanner.has_read_all() || !date.ok()) {
    return std::nullopt;
  }
  const chrono::sys_seconds moment = chrono::sys_days(date) + since_midnight;
  const chrono::sys_days midnight = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day day(midnight);
  const chrono::hh_mm_ss time(moment - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}{}", static_cast<int>(day.year()),
                     static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count(),
                     fraction.empty() ? "" : ".", fraction);
}

} // namespace troupe::transport::tensors

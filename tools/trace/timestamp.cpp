#include "tools/trace/timestamp.hpp"

#include <cstddef>

namespace troupe::tools {
namespace {

namespace chrono = std::chrono;

/// Takes the parts of a timestamp from the front of a text, and remembers any that was missing.
class scanner {
public:
  explicit scanner(std::string_view text) : rest_(text) {}

  bool skip(std::string_view one_of) {
    const bool is_there = !rest_.empty() && one_of.find(rest_.front()) != std::string_view::npos;
    rest_.remove_prefix(is_there ? 1 : 0);
    return is_there;
  }

  void expect(std::string_view one_of) { is_valid_ &= skip(one_of); }

  [[nodiscard]] bool is_at_digit() const {
    return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9';
  }

  int number(std::size_t fewest_digits, std::size_t most_digits, int largest) {
    int value = 0;
    std::size_t digits = 0;
    for (; digits < most_digits && is_at_digit(); ++digits) {
      value = (value * 10) + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    is_valid_ &= digits >= fewest_digits && value <= largest;
    return value;
  }

  [[nodiscard]] bool has_read_all() const { return is_valid_ && rest_.empty(); }

private:
  std::string_view rest_;
  bool is_valid_ = true;
};

chrono::year_month_day scan_date(scanner& text) {
  const chrono::year year(text.number(4, 4, 9999));
  text.expect("-/");
  const chrono::month month(text.number(1, 2, 12));
  text.expect("-/");
  return year / month / text.number(1, 2, 31);
}

chrono::microseconds scan_time_of_day(scanner& text) {
  chrono::microseconds time = chrono::hours(text.number(1, 2, 23));
  text.expect(":");
  time += chrono::minutes(text.number(2, 2, 59));
  text.expect(":");
  time += chrono::seconds(text.number(2, 2, 60));
  if (text.skip(".,")) {
    for (chrono::microseconds place(100'000); text.is_at_digit(); place /= 10) {
      time += place * text.number(1, 1, 9);
    }
  }
  return time;
}

chrono::minutes scan_zone(scanner& text) {
  text.skip(" ");
  const bool is_west = text.skip("-");
  if (!is_west && !text.skip("+")) {
    text.skip("Z");
    return {};
  }
  chrono::minutes offset = chrono::hours(text.number(2, 2, 23));
  text.skip(":");
  offset += chrono::minutes(text.number(0, 2, 59));
  return is_west ? -offset : offset;
}

} // namespace

std::optional<chrono::sys_time<chrono::microseconds>> parse_timestamp(std::string_view text) {
  scanner parts(text);
  const auto date = scan_date(parts);
  parts.expect(" T");
  const auto time = scan_time_of_day(parts);
  const auto zone = scan_zone(parts);
  if (!parts.has_read_all() || !date.ok()) {
    return std::nullopt;
  }
  return chrono::sys_days(date) + time - zone;
}

} // namespace troupe::tools

#include "transport/tensors/type_guess.hpp"

#include <algorithm>
#include <limits>

#include "transport/tensors/arrays.hpp"
#include "transport/tensors/numerals.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::tensors {
namespace {

using engine::element_type;

/// What has been seen among some cells.
class cell_census {
public:
  void add(const value& cell, bool is_local) {
    switch (cell.kind()) {
      case value_kind::null:
        seen_ |= gap;
        break;
      case value_kind::boolean:
        seen_ |= truth;
        break;
      case value_kind::number:
        seen_ |= cell.text() == "NaN" ? nan : sort_numeral(cell.text());
        break;
      case value_kind::string:
        seen_ |= text;
        break;
      case value_kind::field:
        seen_ |= field | sort_field(trimmed(cell.text()), is_local);
        break;
      default:
        seen_ |= other;
    }
  }

  [[nodiscard]] bool has_gaps() const { return has(gap); }

  [[nodiscard]] element_type type() const {
    const unsigned kinds = seen_ & ~(gap | nan | field);
    if (kinds == truth) {
      return element_type::boolean;
    }
    const bool is_numeric = !has(truth | text | other);
    if (is_numeric && (has(real) || (!has(wide) && (kinds == 0 || has(gap | nan))))) {
      return element_type::float64;
    }
    if (is_numeric && !has(huge) && !(has(unsigned_only) && has(negative))) {
      return has(unsigned_only) ? element_type::uint64 : element_type::int64;
    }
    return kinds == text || has(field) ? element_type::text : element_type::json;
  }

private:
  enum : unsigned {
    gap = 1U << 0U,
    nan = 1U << 1U,
    truth = 1U << 2U,
    integer = 1U << 3U,
    negative = 1U << 4U,
    /// An integer that a float64 would round.
    wide = 1U << 5U,
    unsigned_only = 1U << 6U,
    huge = 1U << 7U,
    real = 1U << 8U,
    text = 1U << 9U,
    field = 1U << 10U,
    other = 1U << 11U,
  };

  [[nodiscard]] bool has(unsigned any) const { return (seen_ & any) != 0; }

  static unsigned sort_numeral(std::string_view numeral) {
    if (numeral.find_first_not_of("-0123456789") != std::string_view::npos) {
      return real;
    }
    const std::optional<whole_number> number = whole_number_of(numeral);
    constexpr std::uint64_t highest = std::numeric_limits<std::int64_t>::max();
    if (!number || (number->is_negative && number->size > highest + 1)) {
      return wide | huge;
    }
    unsigned sorts = number->size > std::uint64_t{1} << 53U ? wide : integer;
    if (number->is_negative) {
      sorts |= negative;
    } else if (number->size > highest) {
      sorts |= unsigned_only;
    }
    return sorts;
  }

  static unsigned sort_field(std::string_view written, bool is_local) {
    if (is_gap_mark(written)) {
      return gap;
    }
    if (truth_of(written)) {
      return truth;
    }
    if (infinity_of(written)) {
      return real;
    }
    const auto [with_point, with_comma] = readings_of(written);
    if (!is_local) {
      const bool is_plain = written.find_first_not_of("+-.0123456789eE") == std::string_view::npos;
      return is_plain && with_point ? sort_numeral(*with_point) : text;
    }
    if (!with_point && !with_comma) {
      return text;
    }
    return (with_point ? sort_numeral(*with_point) : 0) |
           (with_comma ? sort_numeral(*with_comma) : 0);
  }

  unsigned seen_ = 0;
};

bool count_regular(const value& data, std::span<const std::uint64_t> shape, cell_census& census) {
  if (shape.empty()) {
    census.add(data, false);
    return true;
  }
  return data.is_array() && data.items().size() == shape.front() &&
         std::ranges::all_of(data.items(), [&](const value& item) {
           return count_regular(item, shape.subspan(1), census);
         });
}

} // namespace

element_type guess_column_type(std::span<const value> cells, bool is_local) {
  cell_census census;
  for (const value& cell : cells) {
    census.add(cell, is_local);
  }
  return census.type();
}

std::optional<element_type> guess_array_type(const value& data) {
  cell_census census;
  if (!count_regular(data, leading_shape(data), census) || census.has_gaps() ||
      census.type() == element_type::json) {
    return std::nullopt;
  }
  return census.type();
}

} // namespace troupe::transport::tensors

#include "engine/text/jinja/operators.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "engine/text/jinja/printing.hpp"
#include "engine/text/jinja/strings.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

bool are_integers(const value& left, const value& right) {
  return left.is_integer() && right.is_integer();
}

void check_overflow(bool overflowed) {
  if (overflowed) {
    throw error("an integer outgrows 64 bits");
  }
}

double divisor(const value& right) {
  if (right.number() == 0) {
    throw error("division by zero");
  }
  return right.number();
}

value subtract(const value& left, const value& right) {
  if (!are_integers(left, right)) {
    return left.number() - right.number();
  }
  std::int64_t result = 0;
  check_overflow(__builtin_sub_overflow(left.integer(), right.integer(), &result));
  return result;
}

value repeat(const value& source, std::int64_t times) {
  const std::size_t size = source.is_string() ? source.text().size() : source.items().size();
  const std::size_t count = size == 0 ? 0 : std::max<std::int64_t>(times, 0);
  spend(count);
  if (source.is_string()) {
    check_text_size(count * size);
    std::string text;
    for (std::size_t done = 0; done < count; ++done) {
      text += source.text();
    }
    return text;
  }
  spend(count * size);
  list items;
  for (std::size_t done = 0; done < count; ++done) {
    items.insert(items.end(), source.items().begin(), source.items().end());
  }
  return {std::move(items), source.kind()};
}

value floor_divide(const value& left, const value& right) {
  const double by = divisor(right);
  if (!are_integers(left, right)) {
    return std::floor(left.number() / by);
  }
  if (right.integer() == -1) {
    return negate(left);
  }
  const bool rounded_up = left.integer() % right.integer() != 0 && (left.integer() < 0) != (by < 0);
  return left.integer() / right.integer() - (rounded_up ? 1 : 0);
}

value power(const value& base, const value& exponent) {
  if (!are_integers(base, exponent) || exponent.integer() < 0) {
    return std::pow(base.number(), exponent.number());
  }
  value result = std::int64_t{1};
  for (std::int64_t done = 0; done < exponent.integer(); ++done) {
    spend(1);
    result = multiply(result, base);
  }
  return result;
}

struct slice_range {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

slice_range resolve(std::int64_t size, const value& start, const value& stop, const value& step) {
  const std::int64_t stride =
      step.is_absent() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) {
    throw error("a slice's step cannot be 0");
  }
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto place = [&](const value& bound, std::int64_t otherwise) {
    if (bound.is_absent()) {
      return otherwise;
    }
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), lowest, highest);
  };
  const std::int64_t first = place(start, stride > 0 ? lowest : highest);
  const std::int64_t end = place(stop, stride > 0 ? highest : lowest);
  const std::int64_t distance = std::max<std::int64_t>(stride > 0 ? end - first : first - end, 0);
  const std::int64_t pace = std::abs(stride);
  return {.first = first, .count = (distance + pace - 1) / pace, .step = stride};
}

std::string slice_text(std::string_view text, slice_range range) {
  std::vector<std::uint32_t> starts;
  for (std::uint32_t offset = 0; offset < text.size();
       offset += unicode::first_character(text.substr(offset)).size) {
    starts.push_back(offset);
  }
  std::string result;
  for (std::int64_t index = 0; index < range.count; ++index) {
    const std::string_view rest = text.substr(starts[range.first + index * range.step]);
    result += rest.substr(0, unicode::first_character(rest).size);
  }
  return result;
}

} // namespace

binary_operator find_operator(std::string_view symbol) {
  using operand = const value&;
  static const std::map<std::string_view, binary_operator> operators{
      {"+", add},
      {"-", subtract},
      {"*", multiply},
      {"/", [](operand a, operand b) -> value { return a.number() / divisor(b); }},
      {"//", floor_divide},
      {"%", remainder},
      {"**", power},
      {"~", [](operand a, operand b) -> value { return to_text(a) + to_text(b); }},
      {"==", [](operand a, operand b) -> value { return a == b; }},
      {"!=", [](operand a, operand b) -> value { return a != b; }},
      {"<", [](operand a, operand b) -> value { return is_less(a, b); }},
      {">", [](operand a, operand b) -> value { return is_less(b, a); }},
      {"<=", [](operand a, operand b) -> value { return is_less(a, b) || a == b; }},
      {">=", [](operand a, operand b) -> value { return is_less(b, a) || a == b; }},
      {"in", [](operand a, operand b) -> value { return contains(b, a); }},
      {"not in", [](operand a, operand b) -> value { return !contains(b, a); }},
  };
  const auto found = operators.find(symbol);
  return found == operators.end() ? nullptr : found->second;
}

value add(const value& left, const value& right) {
  if (left.is_string() && right.is_string()) {
    return left.text() + right.text();
  }
  if (left.is_list() && right.is_list()) {
    spend(left.items().size() + right.items().size());
    list items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return {std::move(items), left.kind()};
  }
  if (!left.is_number() || !right.is_number()) {
    throw error(fmt::format("cannot add {} and {}", left.description(), right.description()));
  }
  if (!are_integers(left, right)) {
    return left.number() + right.number();
  }
  std::int64_t result = 0;
  check_overflow(__builtin_add_overflow(left.integer(), right.integer(), &result));
  return result;
}

value negate(const value& number) {
  return number.is_float() ? value(-number.number()) : subtract(std::int64_t{0}, number);
}

value multiply(const value& left, const value& right) {
  if (left.is_string() || left.is_list()) {
    return repeat(left, right.integer());
  }
  if (right.is_string() || right.is_list()) {
    return repeat(right, left.integer());
  }
  if (!are_integers(left, right)) {
    return left.number() * right.number();
  }
  std::int64_t result = 0;
  check_overflow(__builtin_mul_overflow(left.integer(), right.integer(), &result));
  return result;
}

value remainder(const value& left, const value& right) {
  if (left.is_string()) {
    return format_percents(left.text(),
                           right.kind() == list_kind::tuple ? right.items() : list{right});
  }
  // The result takes the divisor's sign.
  const double by = divisor(right);
  if (!are_integers(left, right)) {
    const double rest = std::fmod(left.number(), by);
    return rest != 0 && (rest < 0) != (by < 0) ? rest + by : rest;
  }
  const std::int64_t rest = right.integer() == -1 ? 0 : left.integer() % right.integer();
  return rest != 0 && (rest < 0) != (by < 0) ? rest + right.integer() : rest;
}

bool is_less(const value& left, const value& right) {
  spend(1);
  if (left.is_string() && right.is_string()) {
    spend(std::min(left.text().size(), right.text().size()) / bytes_per_step);
    return left.text() < right.text();
  }
  if (left.is_list() && right.is_list()) {
    const auto differing = std::ranges::mismatch(left.items(), right.items());
    return differing.in2 != right.items().end() &&
           (differing.in1 == left.items().end() || is_less(*differing.in1, *differing.in2));
  }
  if (!left.is_number() || !right.is_number()) {
    throw error(fmt::format("cannot compare {} with {}", left.description(), right.description()));
  }
  return are_integers(left, right) ? left.integer() < right.integer()
                                   : left.number() < right.number();
}

bool contains(const value& whole, const value& part) {
  if (whole.is_string()) {
    return find_text(whole.text(), part.text()) != std::string_view::npos;
  }
  if (whole.is_dict()) {
    return find(whole.fields(), part) != nullptr;
  }
  const value all = iterate(whole);
  return std::ranges::find(all.items(), part) != all.items().end();
}

std::int64_t length(const value& source) {
  if (source.is_string()) {
    return count_characters(source.text());
  }
  return source.is_dict() ? std::ssize(source.fields()) : std::ssize(iterate(source).items());
}

value subscript(const value& source, const value& key) {
  if (source.is_undefined()) {
    throw error(fmt::format("cannot read \"{}\" of an undefined value", to_text(key)));
  }
  if (source.is_dict()) {
    const value* found = find(source.fields(), key);
    return found == nullptr ? value() : *found;
  }
  if (source.is_object() && key.is_string()) {
    return source.target().attribute(key.text());
  }
  if (!key.is_integer() || !(source.is_list() || source.is_string())) {
    return {};
  }
  const std::int64_t size = length(source);
  const std::int64_t index = key.integer() + (key.integer() < 0 ? size : 0);
  if (index < 0 || index >= size) {
    return {};
  }
  return source.is_list() ? source.items()[index]
                          : value(slice_text(source.text(), {.first = index, .count = 1}));
}

value slice(const value& source, const value& start, const value& stop, const value& step) {
  if (source.is_string()) {
    return slice_text(source.text(), resolve(length(source), start, stop, step));
  }
  const slice_range range = resolve(std::ssize(source.items()), start, stop, step);
  list items;
  for (std::int64_t index = 0; index < range.count; ++index) {
    items.push_back(source.items()[range.first + index * range.step]);
  }
  return {std::move(items), source.kind()};
}

} // namespace troupe::engine::jinja

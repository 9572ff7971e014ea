#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "engine/text/jinja/builtins.hpp"
#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/printing.hpp"
#include "engine/text/jinja/strings.hpp"

namespace troupe::engine::jinja {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text, auto... base) {
  spend_on_text(text.size());
  text = strip(text, {}, ends::both);
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  Number number{};
  const auto result = std::from_chars(text.begin(), text.end(), number, base...);
  if (result.ec != std::errc() || result.ptr != text.end()) {
    return std::nullopt;
  }
  return number;
}

std::optional<double> as_float(const value& self) {
  if (self.is_string()) {
    return parse<double>(self.text());
  }
  if (self.is_number() || self.is_undefined()) {
    return self.number();
  }
  return std::nullopt;
}

value to_float(const value& self, const arguments& given) {
  const auto number = as_float(self);
  return number ? *number : given.get(0, "default", 0.0);
}

value to_integer(const value& self, const arguments& given) {
  const std::int64_t base = given.get(1, "base", std::int64_t{10}).integer();
  if (self.is_integer()) {
    return self.integer();
  }
  if (self.is_string() && base >= 2 && base <= 36) {
    if (const auto integer = parse<std::int64_t>(self.text(), static_cast<int>(base))) {
      return *integer;
    }
  }
  if (const auto number = as_float(self); number && std::abs(*number) < 0x1p63) {
    return static_cast<std::int64_t>(*number);
  }
  return given.get(0, "default", std::int64_t{0});
}

value absolute(const value& self, const arguments& /*given*/) {
  return self.number() < 0 ? negate(self) : self;
}

value rounded(const value& self, const arguments& given) {
  const auto digits = std::min<std::int64_t>(given.get(0, "precision", false).integer(), 99);
  const value method = given.get(1, "method", "common");
  const double scale = std::pow(10.0, digits);
  const double scaled = self.number() * scale;
  if (method.text() != "common") {
    return (method.text() == "ceil" ? std::ceil(scaled) : std::floor(scaled)) / scale;
  }
  // Python rounds the exact decimal value, which scaling would lose.
  const double result =
      digits < 0 ? std::nearbyint(scaled) / scale
                 : parse<double>(fmt::format("{:.{}f}", self.number(), digits)).value_or(0);
  return self.is_integer() ? to_integer(result, {}) : result;
}

value or_default(const value& self, const arguments& given) {
  const bool is_missing = self.is_undefined() || (given.get(1, "boolean").truth() && !self.truth());
  return is_missing ? given.get(0, "default_value", "") : self;
}

value as_text(const value& self, const arguments& /*given*/) {
  return to_text(self);
}

template <std::string (*change)(std::string_view)>
value changed(const value& self, const arguments& /*given*/) {
  return change(to_text(self));
}

std::string title_words(std::string_view text) {
  return to_title(text, [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").find(code) != std::string_view::npos;
  });
}

std::string escape_html(std::string_view text) {
  std::string out = replace(text, "&", "&amp;", -1);
  out = replace(out, "<", "&lt;", -1);
  out = replace(out, ">", "&gt;", -1);
  out = replace(out, "'", "&#39;", -1);
  return replace(out, "\"", "&#34;", -1);
}

value trimmed(const value& self, const arguments& given) {
  return strip(to_text(self), given.get(0, "chars"), ends::both);
}

value replaced(const value& self, const arguments& given) {
  const value limit = given.get(2, "count");
  return replace(to_text(self), to_text(given.get(0, "old")), to_text(given.get(1, "new")),
                 limit.is_absent() ? -1 : limit.integer());
}

value formatted(const value& self, const arguments& given) {
  return format_percents(to_text(self), given.positional);
}

/// An indent is a string or a count of spaces.
std::string indent_text(const value& indent) {
  return indent.is_string() ? indent.text() : multiply(" ", indent).text();
}

value indented(const value& self, const arguments& given) {
  const std::string indent = indent_text(given.get(0, "width", "    "));
  const bool indents_blank = given.get(2, "blank").truth();
  const list lines = split_lines(self.text() + "\n", false);
  std::string out = given.get(1, "first").truth() ? indent : "";
  for (const value& line : lines) {
    if (&line != lines.data()) {
      append(out, indents_blank || line.truth() ? "\n" + indent : "\n");
    }
    append(out, line.text());
  }
  return out;
}

/// As `transformers` defines it: without Jinja's HTML escapes and sorted keys.
value as_json(const value& self, const arguments& given) {
  json_style style{.ensure_ascii = given.get(0, "ensure_ascii").truth(),
                   .sort_keys = given.get(3, "sort_keys").truth()};
  if (const value indent = given.get(1, "indent"); !indent.is_absent()) {
    style.indent = indent_text(indent);
    style.item_separator = ',';
  }
  if (const value separators = given.get(2, "separators"); !separators.is_absent()) {
    style.item_separator = subscript(separators, std::int64_t{0}).text();
    style.key_separator = subscript(separators, std::int64_t{1}).text();
  }
  return to_json(self, style);
}

value length_of(const value& self, const arguments& /*given*/) {
  return length(self);
}

value as_list(const value& self, const arguments& /*given*/) {
  return iterate(self).items();
}

template <std::int64_t index>
value item_at(const value& self, const arguments& /*given*/) {
  return subscript(self.is_string() ? self : iterate(self), index);
}

value reversed(const value& self, const arguments& /*given*/) {
  return slice(self.is_string() ? self : iterate(self), {}, {}, std::int64_t{-1});
}

value field_pairs(const value& self, const arguments& /*given*/) {
  return {self.is_undefined() ? list() : pairs(self.fields()), list_kind::generator};
}

/// `path` is absent, an index, or names and indices with dots between them.
value follow(value item, const value& path) {
  if (!path.is_string()) {
    return path.is_absent() ? item : subscript(item, path);
  }
  for (const value& part : split(path.text(), ".", -1, ends::start)) {
    const auto index = parse<std::int64_t>(part.text());
    item = subscript(item, index ? value(*index) : part);
  }
  return item;
}

list follow_each(const value& source, const value& path) {
  list items = iterate(source).items();
  spend(items.size());
  for (value& item : items) {
    item = follow(item, path);
  }
  return items;
}

value joined(const value& self, const arguments& given) {
  return join(follow_each(self, given.get(1, "attribute")), to_text(given.get(0, "d")));
}

value summed(const value& self, const arguments& given) {
  value total = given.get(1, "start", std::int64_t{0});
  for (const value& item : follow_each(self, given.get(0, "attribute"))) {
    total = add(total, item);
  }
  return total;
}

/// Each item after the key that it is ordered by.
dict with_keys(const value& source, const value& case_sensitive, const value& path) {
  dict keyed;
  const value all = iterate(source);
  spend(2 * all.items().size());
  for (const value& item : all.items()) {
    const value key = follow(item, path);
    keyed.emplace_back(key.is_string() && !case_sensitive.truth() ? to_lower(key.text()) : key,
                       item);
  }
  return keyed;
}

list without_keys(const dict& keyed) {
  list items;
  for (const auto& entry : keyed) {
    items.push_back(entry.second);
  }
  return items;
}

list in_order(dict keyed, bool descending) {
  std::ranges::stable_sort(keyed, [descending](const auto& one, const auto& other) {
    return descending ? is_less(other.first, one.first) : is_less(one.first, other.first);
  });
  return without_keys(keyed);
}

value sorted(const value& self, const arguments& given) {
  return in_order(with_keys(self, given.get(1, "case_sensitive"), given.get(2, "attribute")),
                  given.get(0, "reverse").truth());
}

value sorted_fields(const value& self, const arguments& given) {
  const std::int64_t column = given.get(1, "by") == "value" ? 1 : 0;
  return in_order(with_keys(pairs(self.fields()), given.get(0, "case_sensitive"), column),
                  given.get(2, "reverse").truth());
}

template <bool largest>
value extreme(const value& self, const arguments& given) {
  const dict keyed = with_keys(self, given.get(0, "case_sensitive"), given.get(1, "attribute"));
  return keyed.empty() ? value() : in_order(keyed, largest).front();
}

value unique(const value& self, const arguments& given) {
  dict kept;
  for (auto& entry : with_keys(self, given.get(0, "case_sensitive"), given.get(1, "attribute"))) {
    if (find(kept, entry.first) == nullptr) {
      kept.push_back(std::move(entry));
    }
  }
  return {without_keys(kept), list_kind::generator};
}

value mapped(const value& self, const arguments& given) {
  const bool by_filter = !given.positional.empty();
  list items =
      follow_each(self.truth() ? self : value(), by_filter ? value() : given.get(0, "attribute"));
  const arguments rest = given.after(1);
  if (by_filter && given.positional[0].text() == "map") {
    // Each such argument would be one more level of recursion, which nothing else bounds.
    check_depth(given.positional.size(), max_nesting);
  }
  for (value& item : items) {
    if (by_filter) {
      item = apply_filter(given.positional[0].text(), item, rest);
    } else if (item.is_undefined()) {
      item = given.get(1, "default");
    }
  }
  return {std::move(items), list_kind::generator};
}

/// The arguments are a path if `by_attribute`, then optionally a test and its own arguments.
template <bool wanted, bool by_attribute>
value selected(const value& self, const arguments& given) {
  constexpr std::size_t test_index = by_attribute ? 1 : 0;
  const value path = by_attribute ? given.get(0, "attribute") : value();
  const value test = given.get(test_index, "test");
  const arguments rest = given.after(test_index + 1);
  const value all = iterate(self.truth() ? self : value());
  spend(all.items().size());
  list kept;
  for (const value& item : all.items()) {
    const value subject = follow(item, path);
    if ((test.is_undefined() ? subject.truth() : apply_test(test.text(), subject, rest)) ==
        wanted) {
      kept.push_back(item);
    }
  }
  return {std::move(kept), list_kind::generator};
}

} // namespace

value apply_filter(std::string_view name, const value& self, const arguments& given) {
  static const std::map<std::string_view, builtin> filters{
      {"abs", absolute},
      {"capitalize", changed<capitalize>},
      {"count", length_of},
      {"d", or_default},
      {"default", or_default},
      {"dictsort", sorted_fields},
      {"e", changed<escape_html>},
      {"escape", changed<escape_html>},
      {"first", item_at<0>},
      {"float", to_float},
      {"format", formatted},
      {"indent", indented},
      {"int", to_integer},
      {"items", field_pairs},
      {"join", joined},
      {"last", item_at<-1>},
      {"length", length_of},
      {"list", as_list},
      {"lower", changed<to_lower>},
      {"map", mapped},
      {"max", extreme<true>},
      {"min", extreme<false>},
      {"reject", selected<false, false>},
      {"rejectattr", selected<false, true>},
      {"replace", replaced},
      {"reverse", reversed},
      {"round", rounded},
      {"safe", as_text},
      {"select", selected<true, false>},
      {"selectattr", selected<true, true>},
      {"sort", sorted},
      {"string", as_text},
      {"sum", summed},
      {"title", changed<title_words>},
      {"tojson", as_json},
      {"trim", trimmed},
      {"unique", unique},
      {"upper", changed<to_upper>},
  };
  const auto found = filters.find(name);
  if (found == filters.end()) {
    throw error(fmt::format("there is no filter named \"{}\"", name));
  }
  return found->second(self, given);
}

} // namespace troupe::engine::jinja

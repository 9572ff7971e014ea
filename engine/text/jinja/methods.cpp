#include <algorithm>
#include <map>

#include "engine/text/jinja/builtins.hpp"
#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/printing.hpp"
#include "engine/text/jinja/strings.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

using method_table = std::map<std::string_view, builtin>;
constexpr std::int64_t no_limit = -1;

template <std::string (*change)(std::string_view)>
value with_case(const value& self, const arguments& /*given*/) {
  return change(self.text());
}

value title(const value& self, const arguments& /*given*/) {
  return to_title(self.text(), [](char32_t code) { return !is_letter(code); });
}

template <ends where>
value stripped(const value& self, const arguments& given) {
  return strip(self.text(), given.get(0, "chars"), where);
}

template <ends from>
value parts(const value& self, const arguments& given) {
  return split(self.text(), given.get(0, "sep"), given.get(1, "maxsplit", no_limit).integer(),
               from);
}

value lines(const value& self, const arguments& given) {
  return split_lines(self.text(), given.get(0, "keepends").truth());
}

template <ends from>
value partition(const value& self, const arguments& given) {
  const value separator = given.get(0, "sep").text();
  const list halves = split(self.text(), separator, 1, from);
  if (halves.size() == 2) {
    return {list{halves[0], separator, halves[1]}, list_kind::tuple};
  }
  return {from == ends::start ? list{self, "", ""} : list{"", "", self}, list_kind::tuple};
}

/// The part of `self` that the optional second and third arguments mark out.
value searched_part(const value& self, const arguments& given) {
  if (given.positional.size() < 2) {
    return self;
  }
  return slice(self, given.get(1, "start"), given.get(2, "end"), {});
}

bool has_at(std::string_view text, std::string_view affix, ends where) {
  spend_on_text(affix.size());
  return where == ends::start ? text.starts_with(affix) : text.ends_with(affix);
}

template <ends where>
value has_affix(const value& self, const arguments& given) {
  const value text = searched_part(self, given);
  const value wanted = given.get(0, "affix");
  return std::ranges::any_of(
      wanted.is_list() ? wanted.items() : list{wanted},
      [&](const value& affix) { return has_at(text.text(), affix.text(), where); });
}

template <ends where>
value without_affix(const value& self, const arguments& given) {
  const std::string affix = given.get(0, "affix").text();
  if (!has_at(self.text(), affix, where)) {
    return self;
  }
  return self.text().substr(where == ends::start ? affix.size() : 0,
                            self.text().size() - affix.size());
}

template <ends from>
value position(const value& self, const arguments& given) {
  const list halves = split(searched_part(self, given).text(), given.get(0, "sub").text(), 1, from);
  if (halves.size() < 2) {
    return std::int64_t{-1};
  }
  const value start = given.get(1, "start");
  return length(halves[0]) + (start.is_absent() ? 0 : length(slice(self, {}, start, {})));
}

value index_of(const value& self, const arguments& given) {
  if (self.is_string()) {
    if (value found = position<ends::start>(self, given); found.integer() >= 0) {
      return found;
    }
  } else if (const auto found = std::ranges::find(self.items(), given.get(0, "value"));
             found != self.items().end()) {
    return std::int64_t{found - self.items().begin()};
  }
  throw error("index() does not find its argument");
}

value count_of(const value& self, const arguments& given) {
  const value wanted = given.get(0, "value");
  if (self.is_list()) {
    return std::int64_t{std::ranges::count(self.items(), wanted)};
  }
  const value text = searched_part(self, given);
  return std::int64_t{std::ssize(split(text.text(), wanted.text(), no_limit, ends::start)) - 1};
}

value with_replacements(const value& self, const arguments& given) {
  return replace(self.text(), given.get(0, "old").text(), given.get(1, "new").text(),
                 given.get(2, "count", no_limit).integer());
}

value joining(const value& self, const arguments& given) {
  return join(iterate(given.get(0, "iterable")).items(), self.text());
}

value filled_in(const value& self, const arguments& given) {
  return format_braces(self.text(), given);
}

bool is_letter_or_digit(char32_t code) {
  return is_letter(code) || is_digit(code);
}

template <unicode::character_class wanted>
value consists_of(const value& self, const arguments& /*given*/) {
  return length(self) > 0 && unicode::trim_start(self.text(), wanted).empty();
}

template <std::string (*wanted)(std::string_view), std::string (*other)(std::string_view)>
value is_in_case(const value& self, const arguments& /*given*/) {
  return wanted(self.text()) == self.text() && other(self.text()) != self.text();
}

value field(const value& self, const arguments& given) {
  const value* found = find(self.fields(), given.get(0, "key"));
  return found == nullptr ? given.get(1, "default", nullptr) : *found;
}

value field_items(const value& self, const arguments& /*given*/) {
  return pairs(self.fields());
}

value field_keys(const value& self, const arguments& /*given*/) {
  return iterate(self);
}

value field_values(const value& self, const arguments& /*given*/) {
  list contents;
  for (const auto& each : self.fields()) {
    contents.push_back(each.second);
  }
  return contents;
}

value itself(const value& self, const arguments& /*given*/) {
  return self;
}

builtin find_in(const method_table& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

} // namespace

builtin find_method(const value& self, std::string_view name) {
  static const method_table of_strings{
      {"capitalize", with_case<capitalize>},
      {"count", count_of},
      {"endswith", has_affix<ends::end>},
      {"find", position<ends::start>},
      {"format", filled_in},
      {"index", index_of},
      {"isalnum", consists_of<is_letter_or_digit>},
      {"isalpha", consists_of<is_letter>},
      {"isdigit", consists_of<is_digit>},
      {"islower", is_in_case<to_lower, to_upper>},
      {"isspace", consists_of<is_space>},
      {"isupper", is_in_case<to_upper, to_lower>},
      {"join", joining},
      {"lower", with_case<to_lower>},
      {"lstrip", stripped<ends::start>},
      {"partition", partition<ends::start>},
      {"removeprefix", without_affix<ends::start>},
      {"removesuffix", without_affix<ends::end>},
      {"replace", with_replacements},
      {"rfind", position<ends::end>},
      {"rpartition", partition<ends::end>},
      {"rsplit", parts<ends::end>},
      {"rstrip", stripped<ends::end>},
      {"split", parts<ends::start>},
      {"splitlines", lines},
      {"startswith", has_affix<ends::start>},
      {"strip", stripped<ends::both>},
      {"title", title},
      {"upper", with_case<to_upper>},
  };
  static const method_table of_lists{{"copy", itself}, {"count", count_of}, {"index", index_of}};
  static const method_table of_dicts{
      {"copy", itself},     {"get", field},           {"items", field_items},
      {"keys", field_keys}, {"values", field_values},
  };
  if (self.is_string()) {
    return find_in(of_strings, name);
  }
  if (self.is_list()) {
    return find_in(of_lists, name);
  }
  return self.is_dict() ? find_in(of_dicts, name) : nullptr;
}

} // namespace troupe::engine::jinja

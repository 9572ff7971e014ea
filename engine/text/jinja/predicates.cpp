#include <map>

#include <fmt/core.h>

#include "engine/text/jinja/builtins.hpp"
#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/printing.hpp"

namespace troupe::engine::jinja {
namespace {

/// Undefined counts, since Jinja gives it a length and lets it be iterated.
bool is_collection(const value& self) {
  return self.is_string() || self.is_list() || self.is_dict() || self.is_undefined();
}

bool passes_method(const value& self, std::string_view method) {
  const value text = to_text(self);
  return find_method(text, method)(text, {}).truth();
}

using property = bool (*)(const value&);

property find_property(std::string_view name) {
  using subject = const value&;
  static const std::map<std::string_view, property> properties{
      {"boolean", [](subject self) { return self.is_boolean(); }},
      {"callable", [](subject self) { return self.is_object() && self.target().is_callable(); }},
      {"defined", [](subject self) { return !self.is_undefined(); }},
      {"even", [](subject self) { return !remainder(self, std::int64_t{2}).truth(); }},
      {"false", [](subject self) { return self.is_boolean() && !self.truth(); }},
      {"float", [](subject self) { return self.is_float(); }},
      {"integer", [](subject self) { return self.is_integer() && !self.is_boolean(); }},
      {"iterable", is_collection},
      {"lower", [](subject self) { return passes_method(self, "islower"); }},
      {"mapping", [](subject self) { return self.is_dict(); }},
      {"none", [](subject self) { return self.is_none(); }},
      {"number", [](subject self) { return self.is_number(); }},
      {"odd", [](subject self) { return remainder(self, std::int64_t{2}) == std::int64_t{1}; }},
      {"sequence",
       [](subject self) { return is_collection(self) && self.kind() != list_kind::generator; }},
      {"string", [](subject self) { return self.is_string(); }},
      {"true", [](subject self) { return self.is_boolean() && self.truth(); }},
      {"undefined", [](subject self) { return self.is_undefined(); }},
      {"upper", [](subject self) { return passes_method(self, "isupper"); }},
  };
  const auto found = properties.find(name);
  return found == properties.end() ? nullptr : found->second;
}

binary_operator find_comparison(std::string_view name) {
  static const std::map<std::string_view, std::string_view> symbols{
      {"eq", "=="}, {"equalto", "=="},    {"ne", "!="}, {"lt", "<"},  {"lessthan", "<"},
      {"le", "<="}, {"greaterthan", ">"}, {"gt", ">"},  {"ge", ">="},
  };
  const auto found = symbols.find(name);
  return find_operator(found == symbols.end() ? name : found->second);
}

} // namespace

bool apply_test(std::string_view name, const value& self, const arguments& given) {
  if (const property holds = find_property(name)) {
    return holds(self);
  }
  const value other = given.get(0, "other");
  if (const binary_operator compare = find_comparison(name)) {
    return compare(self, other).truth();
  }
  if (name == "divisibleby") {
    return !remainder(self, other).truth();
  }
  if (name == "sameas") {
    return self.description() == other.description() && self == other;
  }
  throw error(fmt::format("there is no test named \"{}\"", name));
}

} // namespace troupe::engine::jinja

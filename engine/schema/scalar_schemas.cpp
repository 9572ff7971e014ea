#include "engine/schema/scalar_schemas.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include <fmt/format.h>

namespace troupe::engine {
namespace {

constexpr std::uint64_t any_length = std::numeric_limits<std::int32_t>::max();

struct known_format {
  std::string_view name;
  std::uint64_t shortest = 1;
  std::uint64_t longest = any_length;
};

constexpr auto known_formats = std::to_array<known_format>({
    {"date", 10, 10},
    {"uuid", 36, 36},
    {"ipv4", 7, 15},
    {"ipv6", 2, 45},
    {"date-time", 20},
    {"time", 9},
    {"duration"},
    {"email"},
    {"hostname"},
    {"uri"},
});

/// Those outside all brackets.
std::vector<std::string_view> alternatives_in(std::string_view pattern) {
  std::vector<std::string_view> alternatives;
  std::size_t start = 0;
  int depth = 0;
  bool is_in_class = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char symbol = pattern[at];
    if (symbol == '\\') {
      ++at;
    } else if (is_in_class || symbol == '[') {
      is_in_class = symbol != ']';
    } else if (symbol == '(' || symbol == ')') {
      depth += symbol == '(' ? 1 : -1;
    } else if (symbol == '|' && depth == 0) {
      alternatives.push_back(pattern.substr(start, at - start));
      start = at + 1;
    }
  }
  alternatives.push_back(pattern.substr(start));
  return alternatives;
}

bool has_any_of(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return text.find(part) != std::string_view::npos; });
}

/// Whether it asks for a character that JSON has to escape, outside a class that has others too.
bool asks_for_escape(std::string_view pattern) {
  bool is_in_class = false;
  bool has_other = false;
  while (!pattern.empty()) {
    const std::string_view symbol = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
    pattern.remove_prefix(symbol.size());
    const bool is_escaped = has_any_of(symbol, {"\"", R"(\\)", R"(\n)", R"(\r)", R"(\t)"});
    if (is_in_class ? symbol == "]" && !has_other : is_escaped) {
      return true;
    }
    has_other = is_in_class && (has_other || !is_escaped);
    is_in_class = is_in_class ? symbol != "]" : symbol == "[";
  }
  return false;
}

/// The nearest whole number that the bound allows, looking up from it or down.
std::int64_t whole_bound(const schema_node& bound, bool is_exclusive, int direction) {
  // Beyond this, not every whole number is a double, and few clients read them as written.
  constexpr double largest = 0x1p53;
  const double upward = direction * bound.get<double>();
  const double nearest = is_exclusive ? std::floor(upward) + 1 : std::ceil(upward);
  return direction * static_cast<std::int64_t>(std::clamp(nearest, -largest, largest));
}

schema_node integer_schema(const schema_source& source, const schema_node& flat) {
  schema_node result{{"type", "integer"}};
  for (const auto& [keyword, exclusive, direction] :
       {std::tuple{"minimum", "exclusiveMinimum", 1}, {"maximum", "exclusiveMaximum", -1}}) {
    for (const char* given : {keyword, exclusive}) {
      if (!flat.contains(given)) {
        continue;
      }
      if (direction * flat[given].get<double>() >= 0x1p53) {
        source.refuse(given, "beyond 2^53");
      }
      const std::int64_t bound = whole_bound(flat[given], given == exclusive, direction);
      result[keyword] =
          direction * std::max(direction * bound, direction * result.value(keyword, bound));
    }
  }
  if (flat.contains("multipleOf")) {
    result["multipleOf"] = flat["multipleOf"];
  }
  const bool is_empty = result.contains("minimum") && result.contains("maximum") &&
                        result["minimum"] > result["maximum"];
  return is_empty ? schema_node(false) : result;
}

} // namespace

std::string anchored_pattern(schema_source& source, const std::string& pattern) {
  static_cast<void>(source.matches(pattern, ""));
  if (has_any_of(pattern, {"(?=", "(?!", "(?<=", "(?<!", "\\b", "\\B", "\\1", "\\k<"})) {
    source.refuse("pattern", "with a look-around or a back-reference");
  }
  if (asks_for_escape(pattern)) {
    source.refuse("pattern", "with a quote, a backslash or a line break");
  }
  std::vector<std::string> whole;
  for (std::string_view part : alternatives_in(pattern)) {
    const bool has_start = part.starts_with('^');
    const bool has_end = part.ends_with('$') && !part.ends_with("\\$");
    part = part.substr(has_start ? 1 : 0);
    part.remove_suffix(has_end ? 1 : 0);
    // Next to an anchor within a group, further text could never match.
    const bool may_start_late = !has_start && !has_any_of(part, {"(^", "|^", ":^"});
    const bool may_end_early = !has_end && !has_any_of(part, {"$)", "$|"});
    whole.push_back(
        fmt::format("{}{}{}", may_start_late ? ".*" : "", part, may_end_early ? ".*" : ""));
  }
  std::string result = fmt::to_string(fmt::join(whole, "|"));
  // XGrammar keeps bare quotes out only of a pattern in plain ASCII.
  if (std::ranges::any_of(result, [](char byte) { return byte < ' ' || byte > '~'; }) &&
      has_any_of(result,
                 {".", "[^", "\\S", "\\W", "\\D", "\\s", "\"", "\\n", "\\r", "\\t", "\\\\"})) {
    source.refuse("pattern", "with both wildcards and characters beyond ASCII");
  }
  return result;
}

// A format is only a note to a validator, so it gives way to what is a constraint.
schema_node string_schema(schema_source& source, const schema_node& flat) {
  const auto shortest = flat.value<std::uint64_t>("minLength", 0);
  const auto longest = std::min(flat.value("maxLength", any_length), any_length);
  if (shortest > longest) {
    return false;
  }
  schema_node result{{"type", "string"}};
  if (flat.contains("pattern")) {
    if (longest < any_length || shortest > (source.matches(flat["pattern"], "") ? 0U : 1U)) {
      source.refuse(longest < any_length ? "maxLength" : "minLength", "beside 'pattern'");
    }
    result["pattern"] = anchored_pattern(source, flat["pattern"]);
    return result;
  }
  const auto* format =
      std::ranges::find(known_formats, flat.value("format", ""), &known_format::name);
  if (format != known_formats.end() && shortest <= format->shortest && format->longest <= longest) {
    result["format"] = format->name;
    return result;
  }
  if (shortest > 0) {
    result["minLength"] = shortest;
  }
  if (longest < any_length) {
    result["maxLength"] = longest;
  }
  return result;
}

schema_node number_schema(const schema_source& source, const schema_node& flat, bool is_whole) {
  if (flat.contains("multipleOf") && !flat["multipleOf"].is_number_unsigned()) {
    source.refuse("multipleOf", "with anything but a whole number");
  }
  if (is_whole || flat.contains("multipleOf")) {
    return integer_schema(source, flat);
  }
  // XGrammar writes six decimals at most.
  constexpr double finest_step = 1e-6;
  constexpr double endless = std::numeric_limits<double>::infinity();
  const double least =
      std::max(flat.value("minimum", -endless), flat.value("exclusiveMinimum", -endless));
  const double most =
      std::min(flat.value("maximum", endless), flat.value("exclusiveMaximum", endless));
  if (least == most && !flat.contains("exclusiveMinimum") && !flat.contains("exclusiveMaximum")) {
    return {{"const", flat["minimum"]}};
  }
  if (most <= least) {
    return false;
  }
  if (most - least < 2 * finest_step) {
    source.refuse("maximum", "so close to the minimum");
  }
  schema_node result{{"type", "number"}};
  for (const char* keyword : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}) {
    if (flat.contains(keyword)) {
      result[keyword] = flat[keyword];
    }
  }
  return result;
}

} // namespace troupe::engine

#include "transport/outside/object_text.hpp"

#include <algorithm>

#include "config/words.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::outside {
namespace {

using config::trimmed;

/// Takes what comes before the first `separator` that is in no string and no brackets.
std::string_view take_until(char separator, std::string_view& text) {
  std::size_t end = 0;
  bool is_in_string = false;
  for (int depth = 0; end < text.size(); ++end) {
    const char letter = text[end];
    if (is_in_string) {
      end += letter == '\\' ? 1 : 0;
      is_in_string = letter != '"';
    } else if (letter == separator && depth == 0) {
      break;
    } else {
      is_in_string = letter == '"';
      depth += letter == '{' || letter == '[' ? 1 : 0;
      depth -= letter == '}' || letter == ']' ? 1 : 0;
    }
  }
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return trimmed(taken);
}

std::optional<std::string_view> inside(std::string_view text, char opening, char closing) {
  if (text.size() < 2 || text.front() != opening || text.back() != closing) {
    return std::nullopt;
  }
  return text.substr(1, text.size() - 2);
}

} // namespace

std::optional<object_text> object_text::parse(std::string_view text) {
  const auto members = inside(trimmed(text), '{', '}');
  if (!members) {
    return std::nullopt;
  }
  object_text object;
  for (std::string_view rest = trimmed(*members); !rest.empty();) {
    const auto name = inside(take_until(':', rest), '"', '"');
    const std::string_view value = take_until(',', rest);
    if (!name || value.empty()) {
      return std::nullopt;
    }
    object.members_.push_back({std::string(*name), std::string(value)});
  }
  return object;
}

std::optional<std::string_view> object_text::find(std::string_view name) const {
  const auto found = std::ranges::find(members_.rbegin(), members_.rend(), name, &member::name);
  if (found == members_.rend() || found->value == "null") {
    return std::nullopt;
  }
  return found->value;
}

void object_text::set(std::string_view name, std::string value) {
  const auto place = std::ranges::find(members_, name, &member::name) - members_.begin();
  erase(name);
  members_.insert(members_.begin() + place, {std::string(name), std::move(value)});
}

void object_text::erase(std::string_view name) {
  std::erase_if(members_, [&](const member& each) { return each.name == name; });
}

std::string object_text::text() const {
  std::string out = "{";
  for (const member& each : members_) {
    json::append_separator(out);
    out.append("\"").append(each.name).append("\":").append(each.value);
  }
  out += '}';
  return out;
}

bool is_empty_list(std::string_view text) {
  const auto items = inside(text, '[', ']');
  return items && trimmed(*items).empty();
}

} // namespace troupe::transport::outside

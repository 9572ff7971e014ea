#include "transport/outside/placeholders.hpp"

#include <vector>

#include <fmt/format.h>

#include "engine/types/model_source.hpp"

namespace troupe::transport::outside {
namespace {

/// Empty unless `text` starts with a placeholder.
std::string_view leading_name(std::string_view text) {
  const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 1);
  const bool is_one = text.starts_with('{') && end != std::string_view::npos && text[end] == '}';
  return is_one ? text.substr(1, end - 1) : std::string_view();
}

[[noreturn]] void refuse_placeholder(std::string_view name, const placeholders& values) {
  std::vector<std::string_view> known;
  for (const auto& [each, value] : values) {
    if (value) {
      known.emplace_back(each);
    }
  }
  throw engine::model_error(fmt::format(
      "{{{0}}} is no placeholder; use one of {1}, or write {{{{{0}}}}} for that very text", name,
      fmt::join(known, ", ")));
}

} // namespace

std::optional<std::string> fill(std::string_view text, const placeholders& values,
                                const std::function<std::string(std::string_view)>& escape) {
  std::string out;
  while (!text.empty()) {
    const std::string_view name = leading_name(text);
    const std::string_view inner = text.starts_with('{') ? leading_name(text.substr(1)) : "";
    if (!inner.empty() && text.substr(inner.size() + 3).starts_with('}')) {
      out += text.substr(1, inner.size() + 2);
      text.remove_prefix(inner.size() + 4);
    } else if (name.empty()) {
      out += text.front();
      text.remove_prefix(1);
    } else if (const auto found = values.find(name); found == values.end()) {
      refuse_placeholder(name, values);
    } else if (found->second) {
      out += escape ? escape(*found->second) : *found->second;
      text.remove_prefix(name.size() + 2);
    } else {
      return std::nullopt;
    }
  }
  return out;
}

} // namespace troupe::transport::outside

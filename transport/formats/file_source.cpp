#include "transport/formats/file_source.hpp"

#include <algorithm>

namespace troupe::transport {

bool is_contained_path(std::string_view text) {
  constexpr auto nowhere = std::string::npos;
  constexpr std::size_t longest = 240;
  const std::string enclosed = "/" + std::string(text) + "/";
  const auto is_odd = [](unsigned char byte) { return byte < ' ' || byte == '\\'; };
  return text.size() <= longest && std::ranges::none_of(text, is_odd) &&
         enclosed.find("//") == nowhere && enclosed.find("/./") == nowhere &&
         enclosed.find("/../") == nowhere;
}

bool is_listable(std::string_view name) {
  return is_contained_path(name.substr(0, name.size() - (name.ends_with('/') ? 1 : 0)));
}

std::size_t depth_of(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::count(name, '/'));
}

} // namespace troupe::transport

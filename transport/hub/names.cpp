#include "transport/hub/names.hpp"

#include <algorithm>
#include <cctype>

namespace troupe::transport {
namespace {

constexpr auto nowhere = std::string_view::npos;

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == nowhere;
}

bool is_id_part(std::string_view part) {
  constexpr std::size_t longest = 96;
  const auto is_word = [](unsigned char byte) {
    return (byte < 0x80 && std::isalnum(byte) != 0) || byte == '_';
  };
  const auto is_allowed = [&](char byte) { return is_word(byte) || byte == '-' || byte == '.'; };
  // The cache joins owner and name with "--".
  return !part.empty() && part.size() <= longest && std::ranges::all_of(part, is_allowed) &&
         is_word(part.front()) && is_word(part.back()) && part.find("--") == nowhere &&
         part.find("..") == nowhere;
}

} // namespace

bool is_repository_id(std::string_view text) {
  const auto slash = text.find('/');
  return is_id_part(text.substr(0, slash)) &&
         (slash == nowhere || is_id_part(text.substr(slash + 1)));
}

bool is_commit(std::string_view text) {
  return is_hex(text, 40);
}

bool is_blob_hash(std::string_view text) {
  return is_hex(text, 40) || is_hex(text, 64);
}

} // namespace troupe::transport

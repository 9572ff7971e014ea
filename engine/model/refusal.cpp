#include "engine/model/refusal.hpp"

#include <algorithm>

#include "engine/text/unicode.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {

void refuse_file(const std::filesystem::path& file, std::string_view problem) {
  std::string line = file.string() + ": " + std::string(problem);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == '\x7f'; }, ' ');
  throw model_error(line);
}

std::string abridged(std::string_view text) {
  std::size_t length = 120;
  if (text.size() <= length) {
    return std::string(text);
  }
  while (length > 0 && !unicode::starts_character(text[length])) {
    --length;
  }
  return std::string(text.substr(0, length)) + "...";
}

} // namespace troupe::engine

#include "engine/text/text_file.hpp"

#include <cstdint>
#include <fstream>
#include <string_view>

#include <fmt/core.h>

#include "engine/types/model_source.hpp"

namespace troupe::engine {

std::string read_text_file(const std::filesystem::path& file, std::size_t spare_bytes) {
  constexpr std::uintmax_t max_bytes = std::uintmax_t{256} << 20U;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (error) {
    throw model_error(fmt::format("cannot read {}: {}", file.string(), error.message()));
  }
  if (size > max_bytes) {
    throw model_error(
        fmt::format("{} has {} bytes, and the limit is {}", file.string(), size, max_bytes));
  }
  std::string text;
  text.reserve(size + spare_bytes);
  text.resize(size);
  if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text))) {
    throw model_error(fmt::format("cannot read {}; check its permissions", file.string()));
  }
  if (text.starts_with(byte_order_mark)) {
    text.erase(0, byte_order_mark.size());
  }
  return text;
}

} // namespace troupe::engine

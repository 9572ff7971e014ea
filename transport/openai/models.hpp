#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace troupe::transport::openai {

struct model_card {
  std::string name;
  /// Seconds since 1970.
  std::int64_t created = 0;
  /// Absent: it takes no text, or only its outside engine knows.
  std::optional<std::uint32_t> max_context;
};

std::string encode_model(const model_card& model);
std::string encode_model_list(std::span<const model_card> models);

} // namespace troupe::transport::openai

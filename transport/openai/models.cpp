#include "transport/openai/models.hpp"

#include <fmt/core.h>

#include "transport/json/json_text.hpp"

namespace troupe::transport::openai {

std::string encode_model(const model_card& model) {
  return fmt::format(
      R"({{"id":{},"object":"model","created":{},"owned_by":"troupe","max_model_len":{}}})",
      json::quote(model.name), model.created,
      model.max_context ? std::to_string(*model.max_context) : "null");
}

std::string encode_model_list(std::span<const model_card> models) {
  std::string items;
  for (const model_card& model : models) {
    json::append_separator(items);
    items += encode_model(model);
  }
  return fmt::format(R"({{"object":"list","data":[{}]}})", items);
}

} // namespace troupe::transport::openai

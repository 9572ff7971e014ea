#include "transport/tensors/refusal.hpp"

#include <vector>

#include "transport/json/json_text.hpp"
#include "transport/tensors/python_json.hpp"

namespace troupe::transport::tensors {

std::string shown(std::string_view text) {
  return json::quote(json::excerpt(text));
}

std::string shown(const value& data) {
  if (data.kind() == value_kind::string || data.kind() == value_kind::field) {
    return shown(data.text());
  }
  std::string text;
  append_value(text, data);
  return json::excerpt(text);
}

std::string listed(std::span<const std::string_view> names) {
  constexpr std::size_t most = 12;
  std::string text;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (index == most) {
      return fmt::format("{} and {} more", text, names.size() - most);
    }
    text += index == 0 ? "" : ", ";
    text += shown(names[index]);
  }
  return names.empty() ? "none" : text;
}

std::string listed(std::span<const engine::field_spec> fields) {
  std::vector<std::string_view> names;
  for (const engine::field_spec& field : fields) {
    names.emplace_back(field.name);
  }
  return listed(names);
}

} // namespace troupe::transport::tensors

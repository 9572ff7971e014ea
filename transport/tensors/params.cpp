#include "transport/tensors/params.hpp"

#include "engine/types/elements.hpp"
#include "transport/tensors/arrays.hpp"
#include "transport/tensors/python_json.hpp"
#include "transport/tensors/refusal.hpp"

namespace troupe::transport::tensors {

std::string read_params(const value& given, std::span<const engine::field_spec> declared) {
  std::string params;
  for (const engine::field_spec& field : declared) {
    const value content = given[field.name];
    if (content.is_null()) {
      continue;
    }
    const std::string subject = "Param " + shown(field.name);
    const bool is_list = field.shape && !field.shape->empty();
    if (is_list && !content.is_array()) {
      refuse("{} must be a list, but is {}.", subject, shown(content));
    }
    // Python has floats of one size, so a float32 of 0.1 reaches the model as 0.1.
    const engine::element_type type =
        engine::is_floating(field.type) ? engine::element_type::float64 : field.type;
    const engine::tensor typed =
        read_array(content, type, is_list ? 1 : 0, {},
                   [&](auto /*position*/) { return std::string(subject); });
    params += params.empty() ? "{" : ", ";
    append_ascii_string(params, field.name);
    params += ": ";
    append_tensor(params, typed);
  }
  return params.empty() ? params : params + '}';
}

} // namespace troupe::transport::tensors

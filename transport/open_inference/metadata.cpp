#include "transport/open_inference/metadata.hpp"

#include <fmt/core.h>

#include "engine/types/elements.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/datatypes.hpp"

namespace troupe::transport::open_inference {
namespace {

std::string describe_fields(const std::optional<engine::data_spec>& data, std::string_view role) {
  std::string list;
  for (std::size_t index = 0; data && index < data->fields.size(); ++index) {
    const engine::field_spec& field = data->fields[index];
    json::append_separator(list);
    list += fmt::format(R"({{"name":{},"datatype":"{}","shape":{}{}}})",
                        json::quote(wire_name(field.name, role, index)), datatype_of(field.type),
                        field.shape ? engine::shape_text(*field.shape) : "[-1]",
                        field.is_required ? "" : R"(,"optional":true)");
  }
  return list;
}

http::status readiness_status(bool is_ready) {
  return is_ready ? http::status::ok : http::status::unavailable;
}

} // namespace

http::response server_metadata(std::string_view version) {
  return http::json_response(
      fmt::format(R"({{"name":"troupe","version":{},"extensions":["binary_tensor_data"]}})",
                  json::quote(version)));
}

http::response model_metadata(std::string_view name, std::string_view platform,
                              const engine::signature& model) {
  return http::json_response(
      fmt::format(R"({{"name":{},"platform":{},"inputs":[{}],"outputs":[{}]}})", json::quote(name),
                  json::quote(platform), describe_fields(model.inputs, "input"),
                  describe_fields(model.outputs, "output")));
}

http::response liveness() {
  return http::json_response(R"({"live":true})");
}

http::response readiness(bool is_ready) {
  return http::json_response(fmt::format(R"({{"ready":{}}})", is_ready),
                             readiness_status(is_ready));
}

http::response model_readiness(std::string_view name, bool is_ready) {
  return http::json_response(
      fmt::format(R"({{"name":{},"ready":{}}})", json::quote(name), is_ready),
      readiness_status(is_ready));
}

} // namespace troupe::transport::open_inference

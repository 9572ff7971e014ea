#include "transport/open_inference/datatypes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace troupe::transport::open_inference {
namespace {

struct datatype_entry {
  std::string_view name;
  engine::element_type type;
};

using engine::element_type;

constexpr auto datatypes = std::to_array<datatype_entry>({
    {"BOOL", element_type::boolean},
    {"INT8", element_type::int8},
    {"INT16", element_type::int16},
    {"INT32", element_type::int32},
    {"INT64", element_type::int64},
    {"UINT8", element_type::uint8},
    {"UINT16", element_type::uint16},
    {"UINT32", element_type::uint32},
    {"UINT64", element_type::uint64},
    {"FP16", element_type::float16},
    {"FP32", element_type::float32},
    {"FP64", element_type::float64},
    {"BYTES", element_type::bytes},
});

} // namespace

std::string_view datatype_of(engine::element_type type) {
  const auto* found = std::ranges::find(datatypes, type, &datatype_entry::type);
  return found == datatypes.end() ? "BYTES" : found->name;
}

std::optional<engine::element_type> type_of_datatype(std::string_view datatype) {
  const auto* found = std::ranges::find(datatypes, datatype, &datatype_entry::name);
  return found == datatypes.end() ? std::nullopt : std::optional(found->type);
}

std::string wire_name(std::string_view name, std::string_view role, std::size_t position) {
  return name.empty() ? fmt::format("{}_{}", role, position) : std::string(name);
}

} // namespace troupe::transport::open_inference

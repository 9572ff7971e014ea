#include "transport/wire/stored_state.hpp"

#include "transport/wire/state_schemas.hpp"

namespace troupe::transport::wire {
namespace {

using stored_record = std::variant<cluster::desired_state>;

/// Whether a reader makes the same of the field's absence. A tenant's `endpoints = []` says more,
/// as does a node's `gpus = []`.
bool says_nothing(const msgpack::object_kv& field) {
  const msgpack::object& value = field.val;
  const auto name = field.key.as<std::string_view>();
  return value.is_nil() ||
         (name == "weights" && value.type == msgpack::type::STR && value.via.str.size == 0) ||
         (value.type == msgpack::type::MAP && value.via.map.size == 0) ||
         (value.type == msgpack::type::ARRAY && value.via.array.size == 0 && name != "endpoints" &&
          name != "gpus");
}

bool is_empty_text(const msgpack::object_kv& field) {
  return field.val.type == msgpack::type::STR && field.val.via.str.size == 0;
}

/// Within an endpoint's `runtime`, an empty text and the first protocol are defaults too.
bool is_unset_for_runtime(const msgpack::object_kv& field) {
  return is_empty_text(field) ||
         (field.key.as<std::string_view>() == "protocol" && field.val.as<int>() == 0);
}

void drop_fields(msgpack::object& map, bool (*is_unused)(const msgpack::object_kv&)) {
  const std::span fields(map.via.map.ptr, map.via.map.size);
  map.via.map.size -= static_cast<std::uint32_t>(std::ranges::remove_if(fields, is_unused).size());
}

/// Otherwise each added setting would grow a state that does not use it, and one that filled its
/// store could not be saved after an upgrade.
void drop_unused_fields(msgpack::object& value) {
  if (value.type == msgpack::type::ARRAY) {
    std::ranges::for_each(std::span(value.via.array.ptr, value.via.array.size), drop_unused_fields);
  } else if (value.type == msgpack::type::MAP) {
    for (msgpack::object_kv& field : std::span(value.via.map.ptr, value.via.map.size)) {
      if (field.val.type == msgpack::type::MAP && field.key.as<std::string_view>() == "runtime") {
        drop_fields(field.val, is_unset_for_runtime);
      }
      drop_unused_fields(field.val);
    }
    drop_fields(value, says_nothing);
  }
}

} // namespace

std::string encode_state(const cluster::desired_state& state) {
  const frame bytes = frame_writer::encode(stored_record(state));
  const msgpack::object_handle tree = msgpack::unpack(bytes.data(), bytes.size());
  msgpack::object record = tree.get();
  drop_unused_fields(record);
  drop_fields(record.via.array.ptr[2], is_empty_text);
  msgpack::sbuffer packed;
  msgpack::pack(packed, record);
  return {packed.data(), packed.size()};
}

cluster::desired_state decode_state(std::string_view bytes) {
  auto record = frame_reader::decode<stored_record>(frame(bytes.begin(), bytes.end()));
  if (!record) {
    throw wire_error("a record holds something other than the desired state");
  }
  return std::get<cluster::desired_state>(std::move(*record));
}

std::vector<char> encode_scaling_memory(const cluster::scaling_memory& memory) {
  return frame_writer::encode(std::variant<cluster::scaling_memory>(memory));
}

cluster::scaling_memory decode_scaling_memory(const std::vector<char>& bytes) {
  auto record = frame_reader::decode<std::variant<cluster::scaling_memory>>(bytes);
  if (!record) {
    throw wire_error("it holds something other than an endpoint's past load");
  }
  return std::get<cluster::scaling_memory>(std::move(*record));
}

} // namespace troupe::transport::wire

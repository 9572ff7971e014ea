#include "transport/wire/prediction_messages.hpp"

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <msgpack.hpp>

#include "engine/types/elements.hpp"
#include "transport/wire/unpacking.hpp"

namespace troupe::transport::wire {
namespace {

class tensor_writer {
public:
  tensor_writer(std::uint32_t fields, engine::data_layout layout,
                const std::vector<engine::tensor>& tensors) {
    constexpr std::size_t usual_overhead = 32;
    std::size_t expected = usual_overhead;
    for (const engine::tensor& each : tensors) {
      expected += usual_overhead + each.name.size() + each.numbers.size();
    }
    bytes_.reserve(expected);

    packer_.pack_array(fields);
    packer_.pack(static_cast<std::uint8_t>(layout));
    packer_.pack_array(static_cast<std::uint32_t>(tensors.size()));
    for (const engine::tensor& each : tensors) {
      add_tensor(each);
    }
  }

  template <class Value>
  void add(const Value& value) {
    packer_.pack(value);
  }

  /// For the packer.
  void write(const char* bytes, std::size_t size) { bytes_.append(bytes, size); }

  std::string finish() { return std::move(bytes_); }

private:
  void add_tensor(const engine::tensor& tensor) {
    packer_.pack_array(6);
    add(tensor.name);
    add(static_cast<std::uint8_t>(tensor.type));
    add(tensor.shape);
    add_binary(tensor.numbers);
    if (tensor.type == engine::element_type::bytes) {
      packer_.pack_array(static_cast<std::uint32_t>(tensor.strings.size()));
      for (const std::string& element : tensor.strings) {
        add_binary(element);
      }
    } else {
      add(tensor.strings);
    }
    add(tensor.gaps);
  }

  void add_binary(std::string_view bytes) {
    packer_.pack_bin(static_cast<std::uint32_t>(bytes.size()));
    packer_.pack_bin_body(bytes.data(), static_cast<std::uint32_t>(bytes.size()));
  }

  std::string bytes_;
  msgpack::packer<tensor_writer> packer_{*this};
};

using positional_fields = std::span<const msgpack::object>;

positional_fields at_least(std::size_t count, const msgpack::object& source) {
  if (source.type != msgpack::type::ARRAY || source.via.array.size < count) {
    throw msgpack::type_error();
  }
  return {source.via.array.ptr, source.via.array.size};
}

template <class Enumeration>
Enumeration up_to(Enumeration last, const msgpack::object& source) {
  const auto value = static_cast<Enumeration>(source.as<std::uint8_t>());
  if (value > last) {
    throw msgpack::type_error();
  }
  return value;
}

std::vector<engine::tensor> read_tensors(const msgpack::object& source) {
  const positional_fields listed = at_least(0, source);
  std::vector<engine::tensor> tensors;
  tensors.reserve(listed.size());
  for (const msgpack::object& each : listed) {
    const positional_fields fields = at_least(6, each);
    engine::tensor& tensor = tensors.emplace_back();
    fields[0].convert(tensor.name);
    tensor.type = up_to(engine::element_type::json, fields[1]);
    fields[2].convert(tensor.shape);
    fields[3].convert(tensor.numbers);
    fields[4].convert(tensor.strings);
    fields[5].convert(tensor.gaps);
    // A model's own code may have written it, and its readers index it by its shape.
    if (!engine::is_well_formed(tensor)) {
      throw wire_error(fmt::format("a tensor's elements do not fit its shape [{}]",
                                   fmt::join(tensor.shape, ", ")));
    }
  }
  return tensors;
}

template <class Reader>
auto read_positional(std::string_view bytes, std::size_t field_count, Reader read) {
  constexpr std::size_t max_depth = 8;
  try {
    const msgpack::unpack_limit limit = limit_for(bytes, max_depth);
    msgpack::zone tree(first_chunk_bytes);
    const msgpack::object root =
        msgpack::unpack(tree, bytes.data(), bytes.size(), leave_in_place, nullptr, limit);
    return read(at_least(field_count, root));
  } catch (const msgpack::unpack_error& error) {
    throw wire_error(fmt::format("a batch of tensors is not msgpack: {}", error.what()));
  } catch (const msgpack::type_error&) {
    throw wire_error("a batch of tensors holds a value of the wrong type or range");
  }
}

} // namespace

std::string encode(const engine::prediction_request& request) {
  tensor_writer writer(4, request.layout, request.inputs);
  writer.add(request.params);
  writer.add(request.row_tokens);
  return writer.finish();
}

std::string encode(const engine::prediction& answer) {
  return tensor_writer(2, answer.layout, answer.outputs).finish();
}

engine::prediction_request decode_prediction_request(std::string_view bytes) {
  return read_positional(bytes, 4, [](positional_fields fields) {
    return engine::prediction_request{
        .layout = up_to(engine::data_layout::document, fields[0]),
        .inputs = read_tensors(fields[1]),
        .params = fields[2].as<std::string>(),
        .row_tokens = fields[3].as<std::vector<std::uint32_t>>(),
    };
  });
}

engine::prediction decode_prediction(std::string_view bytes) {
  return read_positional(bytes, 2, [](positional_fields fields) {
    return engine::prediction{
        .layout = up_to(engine::data_layout::document, fields[0]),
        .outputs = read_tensors(fields[1]),
    };
  });
}

} // namespace troupe::transport::wire

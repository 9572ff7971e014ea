#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

namespace troupe::engine {

/// A view of a protobuf message whose field numbers are `Field`. A field of another wire type
/// than the one asked for counts as absent. Malformed bytes throw `protozero::exception`.
template <class Field>
class protobuf_message {
public:
  explicit protobuf_message(std::string_view bytes) : bytes_(bytes) {}

  /// Of a repeated string or message.
  [[nodiscard]] std::vector<std::string_view> all(Field field) const {
    std::vector<std::string_view> found;
    for (auto fields = reader(); fields.next(number(field), wire::length_delimited);) {
      const protozero::data_view view = fields.get_view();
      found.emplace_back(view.data(), view.size());
    }
    return found;
  }

  [[nodiscard]] std::optional<std::string_view> find(Field field) const {
    const std::vector<std::string_view> found = all(field);
    return found.empty() ? std::nullopt : std::optional(found.back());
  }

  /// An absent string or message is an empty one.
  [[nodiscard]] std::string_view get(Field field) const { return find(field).value_or(""); }

  /// Packed or not.
  [[nodiscard]] std::vector<std::int64_t> integers(Field field) const {
    std::vector<std::int64_t> found;
    for (auto fields = reader(); fields.next(number(field));) {
      if (fields.wire_type() == wire::varint) {
        found.push_back(fields.get_int64());
      } else if (fields.wire_type() == wire::length_delimited) {
        for (const std::int64_t each : fields.get_packed_int64()) {
          found.push_back(each);
        }
      } else {
        fields.skip();
      }
    }
    return found;
  }

  [[nodiscard]] std::optional<std::int64_t> integer(Field field) const {
    const std::vector<std::int64_t> found = integers(field);
    return found.empty() ? std::nullopt : std::optional(found.back());
  }

private:
  using wire = protozero::pbf_wire_type;

  static std::uint32_t number(Field field) { return static_cast<std::uint32_t>(field); }
  [[nodiscard]] protozero::pbf_reader reader() const { return {bytes_.data(), bytes_.size()}; }

  std::string_view bytes_;
};

} // namespace troupe::engine

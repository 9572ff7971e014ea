#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include <fmt/core.h>
#include <msgpack.hpp>

#include "transport/wire/frame.hpp"
#include "transport/wire/unpacking.hpp"

// Turns structs into frames and back, from tables of their fields. For this folder's sources only.

namespace troupe::transport::wire {

template <class Struct, class Value>
struct field {
  std::string_view name;
  Value Struct::*member;
};

template <class Struct, class Value>
field(const char*, Value Struct::*) -> field<Struct, Value>;

/// Specialize with `fields`, a tuple of `field`, and for a whole message also with `kind`. For an
/// enumeration of named values, specialize with `last`. Names and values are never reused.
/// With `is_sparse`, a field that has its default is left out, so those defaults must never change.
template <class Type>
struct schema {};

template <class Type>
concept described = requires { schema<Type>::fields; };

class frame_writer {
public:
  template <class... Messages>
  static frame encode(const std::variant<Messages...>& message) {
    frame_writer writer;
    std::visit([&](const auto& body) { writer.write_message(body); }, message);
    const std::span<const char> bytes(writer.buffer_.data(), writer.buffer_.size());
    return {bytes.begin(), bytes.end()};
  }

private:
  template <class Message>
  void write_message(const Message& body) {
    packer_.pack_array(3);
    write(version);
    write(schema<Message>::kind);
    write(body);
  }

  template <class Value>
  void write(const Value& value) {
    if constexpr (requires { schema<Value>::is_sparse; }) {
      std::apply([&](const auto&... fields) { write_unusual(value, fields...); },
                 schema<Value>::fields);
    } else if constexpr (described<Value>) {
      std::apply(
          [&](const auto&... fields) {
            packer_.pack_map(sizeof...(fields));
            ((write(fields.name), write(value.*fields.member)), ...);
          },
          schema<Value>::fields);
    } else if constexpr (std::is_enum_v<Value>) {
      packer_.pack(static_cast<std::uint64_t>(value));
    } else {
      packer_.pack(value);
    }
  }

  template <class Struct, class... Fields>
  void write_unusual(const Struct& value, const Fields&... fields) {
    static const Struct usual;
    const auto differs = [&](const auto& each) { return value.*each.member != usual.*each.member; };
    packer_.pack_map((std::uint32_t{differs(fields)} + ...));
    ((differs(fields) ? (write(fields.name), write(value.*fields.member)) : void()), ...);
  }

  template <class Value>
  void write(const std::optional<Value>& value) {
    if (value) {
      write(*value);
    } else {
      packer_.pack_nil();
    }
  }

  template <class Value>
  void write(const std::vector<Value>& values) {
    packer_.pack_array(static_cast<std::uint32_t>(values.size()));
    for (const Value& value : values) {
      write(value);
    }
  }

  void write(const frame& bytes) { packer_.pack(bytes); }

  void write(const std::filesystem::path& path) { write(path.native()); }

  void write(std::chrono::milliseconds time) { write(time.count()); }

  msgpack::sbuffer buffer_;
  msgpack::packer<msgpack::sbuffer> packer_{buffer_};
};

class frame_reader {
public:
  template <class Variant>
  static std::optional<Variant> decode(const frame& bytes) {
    try {
      const msgpack::unpack_limit limit = limit_for({bytes.data(), bytes.size()}, max_depth);
      msgpack::zone tree(first_chunk_bytes);
      const msgpack::object root =
          msgpack::unpack(tree, bytes.data(), bytes.size(), leave_in_place, nullptr, limit);
      return read_message<Variant>(elements(root));
    } catch (const msgpack::unpack_error& error) {
      throw wire_error(fmt::format("a frame is not msgpack: {}", error.what()));
    } catch (const msgpack::type_error&) {
      throw wire_error("a frame holds a value of the wrong type or range");
    }
  }

private:
  static constexpr std::size_t max_depth = 32;

  template <class Variant>
  static std::optional<Variant> read_message(std::span<const msgpack::object> parts) {
    if (parts.size() < 3) {
      throw wire_error("a frame lacks its version, kind or body");
    }
    if (const auto theirs = parts[0].as<std::uint32_t>(); theirs != version) {
      throw wire_error(
          fmt::format("a frame has version {}, and this release reads {}", theirs, version));
    }
    std::optional<Variant> message;
    read_kind(parts[1].as<std::string_view>(), parts[2], message);
    return message;
  }

  template <class... Messages>
  static void read_kind(std::string_view kind, const msgpack::object& body,
                        std::optional<std::variant<Messages...>>& message) {
    const auto try_kind = [&]<class Message>(Message candidate) {
      if (kind == schema<Message>::kind) {
        read(body, candidate);
        message = std::move(candidate);
      }
    };
    (try_kind(Messages{}), ...);
  }

  template <class Value>
  static void read(const msgpack::object& source, Value& value) {
    if constexpr (described<Value>) {
      for (const msgpack::object_kv& entry : entries(source)) {
        read_field(entry.key.as<std::string_view>(), entry.val, value);
      }
    } else if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(source.as<std::underlying_type_t<Value>>());
      if constexpr (requires { schema<Value>::last; }) {
        if (value > schema<Value>::last) {
          throw msgpack::type_error();
        }
      }
    } else {
      source.convert(value);
    }
  }

  template <class Struct>
  static void read_field(std::string_view name, const msgpack::object& source, Struct& value) {
    std::apply(
        [&](const auto&... fields) {
          ((name == fields.name ? read(source, value.*fields.member) : void()), ...);
        },
        schema<Struct>::fields);
  }

  template <class Value>
  static void read(const msgpack::object& source, std::optional<Value>& value) {
    if (source.is_nil()) {
      value.reset();
    } else {
      read(source, value.emplace());
    }
  }

  template <class Value>
  static void read(const msgpack::object& source, std::vector<Value>& values) {
    values.reserve(elements(source).size());
    for (const msgpack::object& element : elements(source)) {
      read(element, values.emplace_back());
    }
  }

  static void read(const msgpack::object& source, frame& bytes) { source.convert(bytes); }

  static void read(const msgpack::object& source, std::filesystem::path& path) {
    path = source.as<std::string>();
  }

  static void read(const msgpack::object& source, std::chrono::milliseconds& time) {
    time = std::chrono::milliseconds(source.as<std::int64_t>());
  }

  static std::span<const msgpack::object> elements(const msgpack::object& source) {
    if (source.type != msgpack::type::ARRAY) {
      throw msgpack::type_error();
    }
    return {source.via.array.ptr, source.via.array.size};
  }

  static std::span<const msgpack::object_kv> entries(const msgpack::object& source) {
    if (source.type != msgpack::type::MAP) {
      throw msgpack::type_error();
    }
    return {source.via.map.ptr, source.via.map.size};
  }
};

} // namespace troupe::transport::wire

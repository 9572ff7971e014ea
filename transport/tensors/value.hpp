#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace troupe::transport::tensors {

enum class value_kind : std::uint8_t {
  null,
  boolean,
  /// Spelled as in JSON, or `NaN`, `Infinity` or `-Infinity` as Python writes them.
  number,
  string,
  /// Bytes that do not say what they are, such as a CSV cell.
  field,
  array,
  object,
};

struct member;

/// A view of a part of a request that has no type yet. A number stays text until the signature says
/// what it is, so that no digit is lost on the way.
class value {
public:
  value() = default;
  value(value_kind kind, std::string_view text)
      : start_(text.data()), size_(text.size()), kind_(kind) {}
  explicit value(std::span<const value> items)
      : start_(items.data()), size_(items.size()), kind_(value_kind::array) {}
  explicit value(std::span<const member> members);

  [[nodiscard]] value_kind kind() const { return kind_; }
  [[nodiscard]] bool is_null() const { return kind_ == value_kind::null; }
  [[nodiscard]] bool is_array() const { return kind_ == value_kind::array; }
  [[nodiscard]] bool is_object() const { return kind_ == value_kind::object; }
  [[nodiscard]] bool is_scalar() const { return !is_array() && !is_object(); }

  // Each of these is empty for a value of another kind.
  [[nodiscard]] std::string_view text() const {
    return {static_cast<const char*>(start_), is_scalar() ? size_ : 0};
  }
  [[nodiscard]] std::span<const value> items() const {
    return {static_cast<const value*>(start_), is_array() ? size_ : 0};
  }
  [[nodiscard]] std::span<const member> members() const;

  /// An object's last member of that name, or null.
  [[nodiscard]] value operator[](std::string_view name) const;

private:
  const void* start_ = nullptr;
  std::uint32_t size_ = 0;
  value_kind kind_ = value_kind::null;
};

struct member {
  std::string_view name;
  value content;
};

inline value::value(std::span<const member> members)
    : start_(members.data()), size_(members.size()), kind_(value_kind::object) {}

inline std::span<const member> value::members() const {
  return {static_cast<const member*>(start_), is_object() ? size_ : 0};
}

inline value value::operator[](std::string_view name) const {
  value found;
  for (const member& each : members()) {
    if (each.name == name) {
      found = each.content;
    }
  }
  return found;
}

} // namespace troupe::transport::tensors

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/text/jinja/limits.hpp"

namespace troupe::engine::jinja {

class value;
class object;
using list = std::vector<value>;
/// In the order of insertion, as Python keeps them.
using dict = std::vector<std::pair<value, value>>;

/// A tuple prints in round brackets, and a generator is true even when it is empty.
enum class list_kind : std::uint8_t { plain, tuple, generator };

/// A Python value as templates see it, or Jinja's undefined. Copies are cheap: all but objects are
/// immutable, as in the sandbox of `transformers`. Reading one as what it is not throws `error`.
class value {
public:
  /// Out of line, since GCC 12 leaves `const value v = false ? f() : value()` uninitialized when it
  /// can evaluate this at compile time.
  value() noexcept;
  value(std::nullptr_t) : data_(nullptr) {}
  value(bool truth) : data_(truth) {}
  value(std::int64_t integer) : data_(integer) {}
  value(double number) : data_(number) {}
  value(std::string text);
  value(std::string_view text) : value(std::string(text)) {}
  value(const char* text) : value(std::string(text)) {}
  value(list items, list_kind kind = list_kind::plain);
  value(dict fields);
  value(object* target) : data_(target) {}

  [[nodiscard]] bool is_undefined() const { return holds<std::monostate>(); }
  [[nodiscard]] bool is_none() const { return holds<std::nullptr_t>(); }
  [[nodiscard]] bool is_absent() const { return is_undefined() || is_none(); }
  [[nodiscard]] bool is_boolean() const { return holds<bool>(); }
  /// Booleans count, as in Python.
  [[nodiscard]] bool is_integer() const { return holds<std::int64_t>() || is_boolean(); }
  [[nodiscard]] bool is_float() const { return holds<double>(); }
  [[nodiscard]] bool is_number() const { return is_integer() || is_float(); }
  [[nodiscard]] bool is_string() const { return holds<shared_text>(); }
  [[nodiscard]] bool is_list() const { return holds<shared_list>(); }
  [[nodiscard]] bool is_dict() const { return holds<shared_dict>(); }
  [[nodiscard]] bool is_object() const { return holds<object*>(); }

  [[nodiscard]] bool truth() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const list& items() const;
  [[nodiscard]] const dict& fields() const;
  [[nodiscard]] object& target() const;
  [[nodiscard]] list_kind kind() const { return kind_; }

  /// For errors: "a string", "an undefined value".
  [[nodiscard]] std::string_view description() const;
  [[noreturn]] void refuse(std::string_view expected) const;

  bool operator==(const value& other) const;

private:
  using shared_text = std::shared_ptr<const std::string>;
  using shared_list = std::shared_ptr<const list>;
  using shared_dict = std::shared_ptr<const dict>;

  template <class Type>
  [[nodiscard]] bool holds() const {
    return std::holds_alternative<Type>(data_);
  }

  void contain(const value& part);

  std::variant<std::monostate, std::nullptr_t, bool, std::int64_t, double, shared_text, shared_list,
               shared_dict, object*>
      data_;
  list_kind kind_ = list_kind::plain;
  /// Bounding this bounds every recursion over a value, its destruction included.
  std::uint16_t nesting_ = 0;
};

/// Null if `key` is missing.
const value* find(const dict& fields, const value& key);
const value* find_named(const dict& fields, std::string_view name);
void assign(dict& fields, value key, value content);
/// A copy of the dict `source`, with that field set.
value with_field(const value& source, const char* name, value content);

/// What a `for` loop would visit, as a list.
value iterate(const value& source);
/// A dict's fields, as tuples.
list pairs(const dict& fields);

struct arguments {
  list positional;
  dict named;

  /// The parameter at `index`, which may also be given by `name`.
  [[nodiscard]] value get(std::size_t index, std::string_view name, value otherwise = {}) const;
  /// Without the first `count` positional ones.
  [[nodiscard]] arguments after(std::size_t count) const;
};

/// A value with identity: a namespace, a loop, or something to call. The rendering owns them all,
/// so that those which refer to each other are still freed.
class object {
public:
  object() = default;
  object(const object&) = delete;
  object& operator=(const object&) = delete;
  virtual ~object() = default;

  [[nodiscard]] virtual value attribute(std::string_view name) const;
  virtual void set_attribute(const value& name, const value& content);
  [[nodiscard]] virtual bool is_callable() const { return false; }
  [[nodiscard]] virtual value call(const arguments& given) const;
};

} // namespace troupe::engine::jinja

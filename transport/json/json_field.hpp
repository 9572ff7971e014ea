#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport::json {

inline constexpr std::size_t max_depth = 64;

enum class kind : std::uint8_t { null, boolean, number, string, array, object };

/// A value in a request, with the path that leads to it. Asking it for what it is not throws an
/// `engine::request_error` that names the path, the value and what was expected. Its `document`
/// must outlive it.
class field {
public:
  [[nodiscard]] kind type() const;
  [[nodiscard]] std::string path() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] double number(double least, double most) const;
  /// 3.0 counts as an integer.
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  /// Any integer that fits 64 bits, signed or not.
  [[nodiscard]] std::uint64_t bits() const;

  /// An object's member; the last of that name. Null counts as absent, and `[]` as `{}`.
  [[nodiscard]] std::optional<field> find(std::string_view name) const;
  [[nodiscard]] field require(std::string_view name) const;
  void for_each_member(std::size_t most,
                       const std::function<void(std::string_view, const field&)>& visit) const;

  [[nodiscard]] std::optional<field> first_item() const;
  [[nodiscard]] std::vector<field> items(std::size_t most) const;
  /// An array of integers from 0 up, read without a `field` for each.
  [[nodiscard]] std::vector<std::int32_t> ids() const;

  /// As compact JSON, in which 1.0 is `1`.
  [[nodiscard]] std::string dump() const;

  /// Throws "'PATH' must be EXPECTED, but is VALUE."
  [[noreturn]] void reject(std::string_view expected) const;

private:
  friend class document;
  /// The parser's handle on the value, and the way to it. It is kept opaque because the parser's
  /// header is slow to compile.
  struct handle;

  explicit field(handle value);
  [[nodiscard]] std::string path_to(std::string_view member) const;

  std::shared_ptr<const handle> value_;
};

/// A request body that is one JSON object.
class document {
public:
  /// Skips a byte order mark, and reads half a surrogate pair as U+FFFD: JavaScript and Python
  /// clients send those for text that was cut in an emoji. Throws `engine::request_error`.
  explicit document(std::string body);
  document(const document&) = delete;
  document& operator=(const document&) = delete;
  ~document();

  [[nodiscard]] field root() const;

private:
  struct parsed;
  std::unique_ptr<parsed> parsed_;
};

} // namespace troupe::transport::json

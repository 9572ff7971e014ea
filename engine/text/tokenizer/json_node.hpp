#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/types/ids.hpp"

namespace troupe::engine {

/// A view of one value in a `tokenizer.json`. Reading it as what it is not throws a `model_error`
/// that names its field.
class json_node {
public:
  /// Calls `use` with the root of `file`. No node or text outlives the call.
  static void read(const std::filesystem::path& file, const std::function<void(json_node)>& use);

  /// The same for `text`, which stands for `file`.
  static void parse(std::string text, const std::filesystem::path& file,
                    const std::function<void(json_node)>& use);

  /// Absent if missing or null.
  [[nodiscard]] std::optional<json_node> find(std::string_view key) const;
  [[nodiscard]] json_node at(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;
  [[nodiscard]] std::string_view type() const { return at("type").text(); }

  /// Of an array.
  [[nodiscard]] json_node item(std::size_t position) const;

  [[nodiscard]] bool is_text() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] token_id token() const;

  void each_item(const std::function<void(json_node)>& use) const;
  void each_field(const std::function<void(std::string_view, json_node)>& use) const;

  /// Throws the `model_error` for a kind of `part` that is not among those `handled`.
  [[noreturn]] static void refuse(std::string_view part, std::string_view kind,
                                  std::string_view handled);

private:
  /// A simdjson element, kept as plain bytes so that only one file compiles that library's header.
  using element_bytes = std::array<std::uintptr_t, 2>;

  json_node(element_bytes element, std::string_view field) : element_(element), field_(field) {}

  template <class Wanted>
  [[nodiscard]] Wanted as(std::string_view expected) const;

  element_bytes element_;
  std::string_view field_;
};

} // namespace troupe::engine

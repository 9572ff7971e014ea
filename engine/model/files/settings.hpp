#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace troupe::engine {

/// An object in a JSON config file. A field that is missing or null reads as absent; one of the
/// wrong type or range throws a `model_error` that names the file, the field and its value.
class settings {
public:
  explicit settings(const std::filesystem::path& path);

  /// That of the file, when it was read.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  /// True for a null field too, which some families tell apart from a missing one.
  [[nodiscard]] bool mentions(std::string_view key) const;
  /// Python's truth: not missing, null, false, zero or empty.
  [[nodiscard]] bool is_set(std::string_view key) const;
  [[nodiscard]] bool is_text(std::string_view key) const;
  [[nodiscard]] bool is_section(std::string_view key) const;
  /// In the file's order.
  [[nodiscard]] std::vector<std::string> keys() const;

  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<double> number(std::string_view key) const;
  /// Above zero, as a float too.
  [[nodiscard]] std::optional<double> positive(std::string_view key) const;
  [[nodiscard]] std::optional<std::uint32_t> whole(std::string_view key, std::uint32_t least,
                                                   std::uint32_t most) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] std::vector<std::uint64_t> indices(std::string_view key) const;
  /// A list of them, or one.
  [[nodiscard]] std::vector<double> numbers(std::string_view key) const;
  /// Empty if absent.
  [[nodiscard]] settings section(std::string_view key) const;

  /// Throws with "FILE: KEY is VALUE, but REASON".
  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;
  void refuse_if_set(std::initializer_list<std::string_view> keys, std::string_view reason) const;
  /// For the fields where transformers takes no null, and a default would be a silent guess.
  void refuse_if_null(std::initializer_list<std::string_view> keys) const;

private:
  [[nodiscard]] const nlohmann::ordered_json* find(std::string_view key) const;

  std::filesystem::path path_;
  std::string identity_;
  /// The keys that lead here from the root, each followed by a dot.
  std::string prefix_;
  std::shared_ptr<const nlohmann::ordered_json> object_;
};

/// The text without the byte order mark that Windows editors put first.
std::string_view without_byte_order_mark(std::string_view text);

} // namespace troupe::engine

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace troupe::engine {

/// Reads the JSON object of one call as it is written, from its opening brace on. It picks out the
/// name and the arguments, in either order, and checks no syntax that it can do without.
class call_reader {
public:
  enum class verdict : std::uint8_t { more, over };

  /// With a `name`, the object is that of the arguments.
  explicit call_reader(std::string name = {}) : name_(std::move(name)), is_bare_(!name_.empty()) {}

  verdict push(char byte);

  /// Empty until it is whole.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// What has come of them since the last call.
  [[nodiscard]] std::string take_arguments() { return std::exchange(arguments_, {}); }
  /// Whether it has a member that no call has.
  [[nodiscard]] bool is_odd() const { return is_odd_; }

private:
  void keep(char byte);
  void end_string();
  [[nodiscard]] bool is_at_arguments() const;

  std::string name_;
  bool is_bare_;
  std::string arguments_;
  bool has_arguments_ = false;
  bool is_odd_ = false;

  std::size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  /// Of the call's own members.
  bool is_in_value_ = false;
  std::string key_;
  std::string literal_;
};

} // namespace troupe::engine

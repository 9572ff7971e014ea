#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport::outside {

/// A JSON object whose members can be changed, while all others keep their very bytes. Names are
/// compared as they are written, and values are JSON text.
class object_text {
public:
  /// Absent unless `text` has the outline of an object. It checks no value, so that an engine's
  /// `NaN` gets through.
  static std::optional<object_text> parse(std::string_view text);

  /// The last of that name. Null counts as absent.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  void set(std::string_view name, std::string value);
  void erase(std::string_view name);

  [[nodiscard]] std::string text() const;

private:
  struct member {
    std::string name;
    std::string value;
  };

  std::vector<member> members_;
};

/// Whether JSON text is `[]`.
bool is_empty_list(std::string_view text);

} // namespace troupe::transport::outside

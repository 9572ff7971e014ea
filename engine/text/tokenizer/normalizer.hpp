#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer/json_node.hpp"

namespace troupe::engine {

/// The stage of a tokenizer that rewrites text before it is split.
class normalizer {
public:
  explicit normalizer(std::optional<json_node> description);

  /// The result is `text` itself or lies in `storage`.
  [[nodiscard]] std::string_view apply(std::string_view text, std::string& storage) const;

  /// Whether the first character of `text`, which must not be empty, leaves no trace.
  [[nodiscard]] bool drops_start_of(std::string_view text) const;

private:
  void add(json_node description);
  void add_bert(json_node description);

  std::vector<std::function<std::string(std::string_view)>> steps_;
};

} // namespace troupe::engine

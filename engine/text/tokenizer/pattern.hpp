#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/text/tokenizer/json_node.hpp"

namespace troupe::engine {

/// A fixed string or a regular expression, as tokenizers write them. Any thread may use one.
class pattern {
public:
  struct match {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  /// These throw `model_error`.
  static pattern literal(std::string_view text);
  static pattern regex(std::string_view expression);
  /// From {"String": ...} or {"Regex": ...}.
  static pattern read(json_node description);

  /// The first match from byte `from` on. `text` must be UTF-8.
  [[nodiscard]] std::optional<match> find(std::string_view text, std::size_t from) const;

private:
  struct compiled;

  std::string literal_;
  std::shared_ptr<const compiled> regex_;
};

} // namespace troupe::engine

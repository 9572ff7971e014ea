#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "engine/text/jinja/syntax.hpp"
#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// A Jinja template, run as `transformers` runs chat templates. Any thread may use one.
class program {
public:
  /// Throws `error`.
  explicit program(std::string_view source) : root_(parse(source)) {}

  /// Throws `refusal`, or an `error` that names the line.
  [[nodiscard]] std::string render(dict variables, std::chrono::system_clock::time_point now) const;

private:
  node root_;
};

} // namespace troupe::engine::jinja

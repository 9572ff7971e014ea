#pragma once

#include <optional>
#include <string>

#include "engine/types/tensor.hpp"
#include "transport/tensors/numerals.hpp"
#include "transport/tensors/value.hpp"

namespace troupe::transport::tensors {

struct cell_rules {
  decimal_mark mark = decimal_mark::presumed_point;
  /// Otherwise bytes are the text's own.
  bool has_base64 = false;
  /// Otherwise a missing float is a plain NaN, and any other missing value is refused.
  bool may_have_gaps = false;
};

/// Appends `cell` as an element of the tensor's type, and leaves its shape alone. If that would
/// change its meaning, returns what is wrong with it: `1.5 is not a whole number`.
[[nodiscard]] std::optional<std::string> append_cell(engine::tensor& to, const value& cell,
                                                     const cell_rules& rules);

} // namespace troupe::transport::tensors

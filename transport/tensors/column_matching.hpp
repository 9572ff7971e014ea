#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/types/signature.hpp"
#include "transport/tensors/table.hpp"

namespace troupe::transport::tensors {

struct matched_column {
  const engine::field_spec* field = nullptr;
  std::size_t column = 0;
};

/// The table's column for each field, in the fields' order, but for optional ones that it lacks.
/// They go by name if both sides have names, and else by position. Failing an exact name, case and
/// padding do not count. Throws `engine::request_error`.
std::vector<matched_column> match_columns(const table& source,
                                          std::span<const engine::field_spec> fields);

/// Throws `engine::request_error` if two columns have one name.
void check_names_differ(const table& source);

} // namespace troupe::transport::tensors

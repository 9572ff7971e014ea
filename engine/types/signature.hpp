#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/tensor.hpp"

namespace troupe::engine {

/// How a list of tensors is put together for a model, or by it.
enum class data_layout : std::uint8_t {
  /// The columns of a table.
  columns,
  /// Arrays by name, or one without a name.
  arrays,
  /// A list: one tensor, with an element for each row.
  list,
  /// One `json` element, which has no rows.
  document,
};

/// An absent dimension may have any size.
using shape_spec = std::vector<std::optional<std::uint64_t>>;

struct field_spec {
  /// Empty if it is known by its position.
  std::string name;
  element_type type = element_type::float32;
  /// With the rows. Absent: any shape.
  std::optional<shape_spec> shape;
  bool is_required = true;

  bool operator==(const field_spec&) const = default;
};

struct data_spec {
  /// `columns` or `arrays`.
  data_layout layout = data_layout::arrays;
  std::vector<field_spec> fields;

  bool operator==(const data_spec&) const = default;
};

/// What a model takes and gives. Absent: it does not say.
struct signature {
  std::optional<data_spec> inputs;
  std::optional<data_spec> outputs;
  /// Each is one value, or a list if it has a shape.
  std::vector<field_spec> params;

  bool operator==(const signature&) const = default;
};

} // namespace troupe::engine

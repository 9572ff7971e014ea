#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// Each comment lists the node's parts. One that the source may leave out is then an undefined
/// `constant`.
enum class node_kind : std::uint8_t {
  constant,
  variable,
  list_literal,  ///< items...
  tuple_literal, ///< items...
  dict_literal,  ///< key, content, key, content...
  attribute,     ///< source
  subscript,     ///< source, key
  slice,         ///< source, start, stop, step
  call,          ///< callee, arguments...
  filter,        ///< self, arguments...
  test,          ///< self, arguments...
  keyword,       ///< content: an argument given by name, or a macro's parameter with its default
  spread,        ///< source: `*items` or `**fields` among arguments
  negation,      ///< operand
  binary,        ///< left, right
  comparisons,   ///< first, then for each link of "a < b < c" a `binary` with only its right part
  both,          ///< left, right
  either,        ///< left, right
  choice,        ///< condition, then, otherwise
  capture,       ///< body: its output, as a string

  block,      ///< statements...
  scope,      ///< body
  print,      ///< expression
  branches,   ///< condition, body, condition, body...
  loop,       ///< target, source, condition, body, body for no items
  assignment, ///< target, expression
  macro,      ///< parameters..., body
  leave_loop,
  next_item,
};

struct node {
  node_kind kind = node_kind::constant;
  std::uint32_t line = 0;
  /// A constant's value, or else the name of the variable, attribute, filter and so on.
  value label;
  std::vector<node> parts;
  binary_operator operation = nullptr;
  /// Bounding this bounds every recursion over the tree, its destruction included.
  std::size_t height = 1;

  void add(node part);
};

/// The `block` of a whole template. Throws `error`.
node parse(std::string_view source);

} // namespace troupe::engine::jinja

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/types/signature.hpp"
#include "engine/types/tensor.hpp"
#include "transport/tensors/cells.hpp"

namespace troupe::transport::tensors {

/// NumPy's limit.
inline constexpr std::size_t max_rank = 32;

/// Says where a position in an array is in the request, to start a message with.
using place_namer = std::function<std::string(std::span<const std::uint64_t> position)>;

/// `Input "x"`, or `The input` if it has no name.
std::string input_subject(std::string_view name);

/// The sizes of the first list at each depth, down to `rank` of them.
std::vector<std::uint64_t> leading_shape(const value& data, std::size_t rank = max_rank);

/// Reads lists within lists, of which `rank` at most are dimensions. Throws `engine::request_error`
/// if their lengths differ, or a cell is not of the type.
engine::tensor read_array(const value& data, engine::element_type type, std::size_t rank,
                          const cell_rules& rules, const place_namer& place);

/// How many depths of lists are dimensions of this input, rather than parts of its elements.
std::size_t rank_limit(const engine::field_spec& field);

/// Names it as the field, and checks its shape. Dimensions of 1 that the field ends with may be
/// left out. Throws `engine::request_error`.
void conform(engine::tensor& data, const engine::field_spec& field);

/// Reads and conforms. Throws `engine::request_error`.
engine::tensor read_input(const value& data, const engine::field_spec& field);

} // namespace troupe::transport::tensors

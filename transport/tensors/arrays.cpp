#include "transport/tensors/arrays.hpp"

#include <algorithm>
#include <array>

#include "engine/types/elements.hpp"
#include "transport/tensors/refusal.hpp"

namespace troupe::transport::tensors {
namespace {

struct array_reader {
  engine::tensor& to;
  const cell_rules& rules;
  const place_namer& place;
  std::array<std::uint64_t, max_rank> position{};

  // Nothing is reserved by the shape, which only the first lists vouch for.
  void read(const value& data, std::size_t depth) {
    if (depth == to.shape.size()) {
      if (const std::optional<std::string> fault = append_cell(to, data, rules)) {
        refuse("{}: {}.", place({position.data(), depth}), *fault);
      }
      return;
    }
    if (!data.is_array() || data.items().size() != to.shape[depth]) {
      refuse("{}: {} is not a list of {}, as the first one is.", place({position.data(), depth}),
             shown(data), counted(to.shape[depth], "value"));
    }
    position[depth] = 0;
    for (const value& item : data.items()) {
      read(item, depth + 1);
      ++position[depth];
    }
  }
};

} // namespace

std::string input_subject(std::string_view name) {
  return name.empty() ? "The input" : "Input " + shown(name);
}

std::vector<std::uint64_t> leading_shape(const value& data, std::size_t rank) {
  std::array<std::uint64_t, max_rank> sizes{};
  std::size_t depth = 0;
  for (value first = data; first.is_array() && depth < std::min(rank, max_rank); ++depth) {
    sizes[depth] = first.items().size();
    first = first.items().empty() ? value() : first.items().front();
  }
  return {sizes.begin(), sizes.begin() + depth};
}

engine::tensor read_array(const value& data, engine::element_type type, std::size_t rank,
                          const cell_rules& rules, const place_namer& place) {
  engine::tensor result{.type = type, .shape = leading_shape(data, rank)};
  array_reader{result, rules, place}.read(data, 0);
  return result;
}

std::size_t rank_limit(const engine::field_spec& field) {
  if (field.type != engine::element_type::json) {
    return max_rank;
  }
  return field.shape ? field.shape->size() : 1;
}

void conform(engine::tensor& data, const engine::field_spec& field) {
  data.name = field.name;
  if (!field.shape || engine::fits(data.shape, *field.shape)) {
    return;
  }
  const engine::shape_spec& wanted = *field.shape;
  std::vector<std::uint64_t> shape = data.shape;
  while (shape.size() < wanted.size() && (shape.empty() || wanted[shape.size()] == 1)) {
    shape.push_back(1);
  }
  if (engine::fits(shape, wanted)) {
    data.shape = std::move(shape);
    return;
  }
  shape = data.shape;
  shape.insert(shape.begin(), 1);
  refuse("{} has the shape {}, but the model takes {}{}.", input_subject(field.name),
         engine::shape_text(data.shape), engine::shape_text(wanted),
         engine::fits(shape, wanted) ? "; send even one row as a list of rows" : "");
}

engine::tensor read_input(const value& data, const engine::field_spec& field) {
  const auto place = [&](std::span<const std::uint64_t> position) {
    return input_subject(field.name) +
           (position.empty() ? "" : " at " + engine::shape_text(position));
  };
  engine::tensor result = read_array(data, field.type, rank_limit(field), {}, place);
  conform(result, field);
  return result;
}

} // namespace troupe::transport::tensors

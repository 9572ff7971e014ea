#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/types/signature.hpp"
#include "engine/types/tensor.hpp"

namespace troupe::engine {

static_assert(std::endian::native == std::endian::little, "tensors hold numbers as the CPU does");

/// 0 for the types that a tensor keeps in `strings`.
std::size_t element_bytes(element_type type);

/// As the enumerator is spelled: `float32`.
std::string_view name_of(element_type type);
std::optional<element_type> element_type_named(std::string_view name);

bool is_integer(element_type type);
bool is_floating(element_type type);

/// Absent if it does not fit 64 bits.
std::optional<std::uint64_t> element_count(std::span<const std::uint64_t> shape);

/// Of their elements alone, without names, shapes and gaps.
std::size_t content_bytes(std::span<const tensor> tensors);

/// Whether its contents fill its shape exactly, and its gaps rise within it. Whatever takes a
/// tensor may count on this, so check one that comes from another process.
bool is_well_formed(const tensor& data);

bool fits(std::span<const std::uint64_t> shape, const shape_spec& wanted);

/// `[2, 4]`, and `[-1, 4]` where any size will do.
std::string shape_text(std::span<const std::uint64_t> shape);
std::string shape_text(const shape_spec& shape);

/// The bits of a `float16`. Rounds to the nearest, ties to even.
std::uint16_t half_bits(double value);
float half_value(std::uint16_t bits);

/// `Number` is the tensor's own element type.
template <class Number>
Number number_at(const tensor& from, std::size_t position) {
  Number value{};
  std::memcpy(&value, from.numbers.data() + position * sizeof value, sizeof value);
  return value;
}

template <class Number>
void append_number(tensor& to, Number value) {
  to.numbers.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// An element of any fixed-length type. Integers past 2^53 are rounded.
double real_at(const tensor& from, std::size_t position);

} // namespace troupe::engine

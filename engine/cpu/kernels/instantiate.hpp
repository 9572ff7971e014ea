#pragma once

#include <string_view>

#include "engine/cpu/kernels/attention.hpp"
#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/matmul.hpp"
#include "engine/cpu/kernels/rowwise.hpp"

namespace troupe::engine::cpu {

template <class Isa>
consteval kernel_set instantiate(std::string_view name) {
  return {
      .name = name,
      .multiply = matmul<Isa>::multiply,
      .encode = rowwise<Isa>::encode,
      .normalize = rowwise<Isa>::normalize,
      .gated_silu = rowwise<Isa>::gated_silu,
      .gelu = rowwise<Isa>::gelu,
      .add_scaled = rowwise<Isa>::add_scaled,
      .rotate = rowwise<Isa>::rotate,
      .store_key = rowwise<Isa>::store_key,
      .store_value = rowwise<Isa>::store_value,
      .attend = attention<Isa>::attend,
      .combine = attention<Isa>::combine,
  };
}

} // namespace troupe::engine::cpu

#include "engine/cpu/kernels/instantiate.hpp"
#include "engine/cpu/kernels/isa/avx512_base.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"

namespace troupe::engine::cpu {
namespace {

/// VNNI without BF16: Cascade Lake and Ice Lake.
struct avx512 : avx512_base<avx512> {
  using operand = float;
};

} // namespace

constinit const kernel_set avx512_kernels = instantiate<avx512>("avx512");

} // namespace troupe::engine::cpu

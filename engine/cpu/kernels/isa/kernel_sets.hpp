#pragma once

#include "engine/cpu/kernels/kernel_set.hpp"

/// Calling any of these on a CPU that lacks its instructions kills the process; see
/// `selection.hpp`.
namespace troupe::engine::cpu {

extern const kernel_set portable_kernels;

#ifdef __x86_64__
extern const kernel_set avx2_kernels;
extern const kernel_set avx512_kernels;
extern const kernel_set avx512_bf16_kernels;

/// Takes the place of `multiply` in `avx512_bf16_kernels`.
void multiply_on_amx(const product& work);
#endif

} // namespace troupe::engine::cpu

#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "engine/cuda/kernels/launch_shape.hpp"
#include "engine/cuda/kernels/layout.hpp"

// A kernel's threads are fibers. Blocks run one after the other, and each warp as far as it can
// before the next, all in a shuffled order. So a missing barrier gives a wrong result.

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;

namespace troupe::test::emulation {

/// For what a GPU would fault on, hang on, or do wrong without a word. Ends the process with 1.
[[noreturn]] void report_misuse(std::string_view what);

void run_grid(const engine::cuda::launch_shape& shape, const std::function<void()>& thread);

/// Of the running block. It starts out as NaN, and is exactly as large as was asked.
void* shared_bytes();
bool is_shared(const void* address);

void wait_for_block();

using warp_operands = std::array<void*, engine::cuda::warp_lanes>;
using warp_instruction = void (*)(const warp_operands&);

/// Waits until all lanes have come with the same instruction, which then runs once.
void run_in_warp(warp_instruction instruction, void* operands);

/// The running thread's work for its next `finish_deferred`.
void defer(std::function<void()> work);
void finish_deferred();

} // namespace troupe::test::emulation

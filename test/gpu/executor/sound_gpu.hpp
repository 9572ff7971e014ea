#pragma once

#include <catch2/catch.hpp>

#include "engine/types/replica.hpp"
#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/support/models.hpp"

namespace troupe::engine::cuda {

/// Each test starts with a sound GPU, and has to leave it empty.
struct sound_gpu {
  sound_gpu() { test::emulation::the_gpu = {}; }
  ~sound_gpu() { CHECK(test::emulation::the_gpu.bytes_in_use == 0); }

  static gpu_grant grant_on(int gpu) {
    return {static_cast<std::uint32_t>(gpu), test::emulation::uuid_of(gpu),
            std::uint64_t{2} << 30U};
  }

  std::uint64_t& gpu_bytes() { return spec.grant.gpus.front().memory_bytes; }

  replica_spec spec{.source = {test::tiny_model("llama")},
                    .grant = {.memory_bytes = 1 << 30, .gpus = {grant_on(0)}},
                    .kv_blocks = 8};
};

} // namespace troupe::engine::cuda

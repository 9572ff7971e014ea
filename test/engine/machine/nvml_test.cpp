#include "engine/machine/nvml.hpp"

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

std::string narrowed(std::optional<std::string_view> visible,
                     const std::optional<std::vector<std::uint32_t>>& numbers = {}) {
  gpu_inventory all{{{0, "GPU-aa"}, {1, "GPU-bb"}, {2, "GPU-cc"}}};
  narrow_gpus(all, visible, numbers);
  std::string text = all.absence;
  for (const gpu_state& gpu : all.devices) {
    text += std::to_string(gpu.number);
  }
  return text;
}

TEST_CASE("a node uses the GPUs that CUDA would show it, and that its settings name") {
  CHECK(narrowed({}) == "012");
  CHECK(narrowed("2, 0") == "20");
  CHECK(narrowed("GPU-b") == "1");
  CHECK(narrowed("0,-1,2") == "0");
  CHECK(narrowed("1,2", {{0, 1}}) == "1");
  CHECK(narrowed("") == "CUDA_VISIBLE_DEVICES leaves it none");
  CHECK(narrowed({}, std::vector<std::uint32_t>()) == "its key gpus leaves it none");
}

TEST_CASE("a broken driver does not matter to a node that wants no GPU") {
  gpu_inventory all{.absence = "it is broken", .is_broken = true};
  narrow_gpus(all, "0", {});
  CHECK(all.is_broken);
  narrow_gpus(all, "", {});
  CHECK_FALSE(all.is_broken);
}

} // namespace
} // namespace troupe::engine

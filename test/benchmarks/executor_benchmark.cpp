// Times the executor alone, with no scheduler, actors or HTTP: the tool for tuning kernels.
//
//   executor_benchmark MODEL_FOLDER bf16|int8 [prefill|decode|decode-long|batch]

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "engine/llm/llm_engine.hpp"
#include "engine/machine/machine.hpp"

namespace {

using namespace troupe::engine; // NOLINT(google-build-using-namespace)
using steady = std::chrono::steady_clock;

struct workload {
  std::string_view name;
  std::uint32_t streams;
  /// Tokens already in each stream's cache, and tokens that a step adds.
  std::uint32_t context;
  std::uint32_t tokens;
};

constexpr workload workloads[] = {
    {"prefill", 1, 0, 512},
    {"decode", 1, 64, 1},
    {"decode-long", 1, 4000, 1},
    {"batch", 16, 544, 1},
};

struct stream {
  std::vector<token_id> tokens;
  std::vector<block_id> blocks;

  [[nodiscard]] segment part(std::uint32_t first, std::uint32_t count) const {
    return {first, std::span(tokens).subspan(first, count), blocks};
  }
};

std::vector<stream> fill_streams(executor& device, const workload& work) {
  std::mt19937 random(1);
  std::vector<stream> streams(work.streams);
  std::uint32_t next_block = 0;
  for (stream& next : streams) {
    for (std::uint32_t position = 0; position < work.context + work.tokens; ++position) {
      next.tokens.push_back(static_cast<token_id>(random() % device.facts().vocabulary_size));
      if (position % block_tokens == 0) {
        next.blocks.push_back(block_id{next_block++});
      }
    }
    for (std::uint32_t first = 0; first < work.context; first += device.step_tokens()) {
      device.run({{next.part(first, std::min(device.step_tokens(), work.context - first))}, {}});
    }
  }
  return streams;
}

void measure(executor& device, const workload& work) {
  const std::vector<stream> streams = fill_streams(device, work);
  const sampling_params greedy{.temperature = 0};
  step_batch batch;
  for (const stream& next : streams) {
    batch.segments.push_back(next.part(work.context, work.tokens));
    const auto last_row = static_cast<std::uint32_t>((batch.segments.size() * work.tokens) - 1);
    batch.readouts.push_back({last_row, &greedy, next.tokens, 1});
  }
  std::vector<double> seconds;
  while (std::reduce(seconds.begin(), seconds.end()) < 1.5) {
    const steady::time_point start = steady::now();
    device.run(batch);
    seconds.push_back(std::chrono::duration<double>(steady::now() - start).count());
  }
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  fmt::print("{:<12} {:8.1f} tokens/s  median step {:7.2f} ms  best {:7.2f} ms\n", work.name,
             work.streams * work.tokens / median, median * 1e3, seconds.front() * 1e3);
}

} // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2) {
    fmt::print(stderr, "usage: executor_benchmark MODEL_FOLDER bf16|int8 [WORKLOAD]\n");
    return 2;
  }
  const steady::time_point start = steady::now();
  const std::unique_ptr<executor> device = load_executor({
      .source = {arguments[0]},
      .quantize = arguments[1] == "int8" ? quantization::int8 : quantization::none,
      .grant = {usable_physical_cores(), usable_memory_bytes()},
  });
  fmt::print("{} on {} threads, loaded in {:.2f} s\n", device->facts().numerics_id,
             device->facts().threads, std::chrono::duration<double>(steady::now() - start).count());
  for (const workload& work : workloads) {
    const bool fits = work.context + work.tokens <= device->facts().max_context;
    if (fits && (arguments.size() == 2 || arguments[2] == work.name)) {
      measure(*device, work);
    }
  }
}

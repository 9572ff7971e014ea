// Times the executor alone, with no scheduler, actors or HTTP, in turn with what the machine can do
// at best: the tool for tuning kernels.
//
//   executor_benchmark MODEL_FOLDER bf16|int8 [WORKLOAD...]

#include <algorithm>
#include <chrono>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "engine/cpu/kernels/selection.hpp"
#include "engine/llm/llm_engine.hpp"
#include "engine/machine/machine.hpp"
#include "engine/model/checkpoint.hpp"
#include "test/benchmarks/ceilings.hpp"

namespace {

using namespace troupe::engine; // NOLINT(google-build-using-namespace)
using steady = std::chrono::steady_clock;

constexpr int rounds = 5;
constexpr double round_seconds = 0.3;

struct workload {
  std::string_view name;
  std::uint32_t streams;
  /// Tokens already in each stream's cache, and tokens that a step adds.
  std::uint32_t context;
  std::uint32_t tokens;

  [[nodiscard]] bool is_bound_by_memory() const { return streams * tokens == 1; }
};

constexpr workload workloads[] = {
    {"prefill", 1, 0, 512}, {"decode", 1, 64, 1},       {"decode-long", 1, 4000, 1},
    {"batch", 16, 544, 1},  {"short-prompt", 1, 0, 16},
};

/// The least that a step has to do.
struct step_needs {
  double operations = 0;
  double bytes = 0;
};

step_needs needs_of(const architecture& shape, quantization format, const workload& work) {
  const double hidden = shape.hidden_size;
  const double query_width = shape.heads * shape.head_size;
  const double kv_width = 2.0 * shape.kv_heads * shape.head_size;
  const double matrices = shape.feed_forward == feed_forward_kind::gated_silu ? 3 : 2;
  const double end = work.context + work.tokens;
  double weights = hidden * shape.vocabulary_size;
  double products = weights;
  for (const layer_shape& layer : shape.layers) {
    const double experts = layer.routing ? layer.routing->active : 1;
    const double before = hidden * (query_width + kv_width);
    const double after = hidden * (query_width + (matrices * experts * layer.feed_forward_size));
    // Past its keys and values, the last layer needs only the row whose logits are wanted.
    const double rows = &layer == &shape.layers.back() ? 1 : work.tokens;
    const double seen = end - ((rows - 1) / 2);
    weights += before + after;
    products += (work.tokens * before) + (rows * (after + (2 * query_width * seen)));
  }
  const double weight_bytes = format == quantization::int8 ? 1 + (2.0 / cpu::group_size) : 2;
  const double kv_bytes = 2 * kv_width * end * static_cast<double>(shape.layers.size());
  return {2 * products * work.streams, (weights * weight_bytes) + (kv_bytes * work.streams)};
}

struct stream {
  std::vector<token_id> tokens;
  std::vector<block_id> blocks;

  [[nodiscard]] segment part(std::uint32_t first, std::uint32_t count) const {
    return {first, std::span(tokens).subspan(first, count), blocks};
  }
};

/// Their caches hold zeros, which take as long as any other keys and values.
std::vector<stream> fill_streams(executor& device, const workload& work) {
  std::mt19937 random(1);
  std::vector<stream> streams(work.streams);
  std::uint32_t next_block = 0;
  for (stream& next : streams) {
    for (std::uint32_t position = 0; position < work.context + work.tokens; ++position) {
      next.tokens.push_back(static_cast<token_id>(random() % device.facts().vocabulary_size));
      if (position % block_tokens == 0) {
        next.blocks.push_back(block_id{next_block++});
        device.populate(next.blocks.back());
      }
    }
  }
  return streams;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double seconds_since(steady::time_point start) {
  return std::chrono::duration<double>(steady::now() - start).count();
}

double median_step_seconds(executor& device, const step_batch& batch) {
  std::vector<double> seconds;
  for (const steady::time_point began = steady::now(); seconds_since(began) < round_seconds;) {
    const steady::time_point start = steady::now();
    device.run(batch);
    seconds.push_back(seconds_since(start));
  }
  return median_of(seconds);
}

/// A virtual machine's pages differ in speed, so bandwidth is measured on the executor's own.
std::span<const std::byte> mapped_weights() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* start = nullptr;
    void* end = nullptr;
    char dash = 0;
    if (line.ends_with(".packed") && std::istringstream(line) >> start >> dash >> end) {
      return {static_cast<const std::byte*>(start), static_cast<const std::byte*>(end)};
    }
  }
  throw std::runtime_error("the weights are in no file; set TROUPE_CACHE_DIR");
}

class benchmark {
public:
  explicit benchmark(const replica_spec& spec)
      : shape_(open_checkpoint(spec.source).shape),
        format_(spec.quantize),
        machine_(spec.grant.threads),
        device_(load_executor(spec)) {
    fmt::print("{} on {} threads\n", device_->facts().numerics_id, device_->facts().threads);
  }

  void measure(const workload& work) {
    if (work.context + work.tokens > device_->facts().max_context) {
      return;
    }
    const std::vector<stream> streams = fill_streams(*device_, work);
    const sampling_params greedy{.temperature = 0};
    step_batch batch;
    for (const stream& next : streams) {
      batch.segments.push_back(next.part(work.context, work.tokens));
      const auto last_row = static_cast<std::uint32_t>((batch.segments.size() * work.tokens) - 1);
      batch.readouts.push_back({last_row, &greedy, next.tokens, 1});
    }
    std::vector<double> seconds;
    std::vector<double> ceilings;
    for (int round = 0; round < rounds; ++round) {
      if (const std::optional<double> ceiling = ceiling_of(work)) {
        ceilings.push_back(*ceiling);
      }
      seconds.push_back(median_step_seconds(*device_, batch));
    }
    const double step = median_of(seconds);
    fmt::print("{:<12} {:8.1f} tokens/s {:9.3f} ms a step{}\n", work.name,
               work.streams * work.tokens / step, step * 1e3, share_of(work, seconds, ceilings));
  }

private:
  std::optional<double> ceiling_of(const workload& work) {
    return work.is_bound_by_memory() ? machine_.memory_bandwidth(mapped_weights())
                                     : machine_.matrix_rate(cpu::choose_kernels().name, format_);
  }

  [[nodiscard]] std::string share_of(const workload& work, const std::vector<double>& seconds,
                                     const std::vector<double>& ceilings) const {
    if (ceilings.empty()) {
      return "";
    }
    const step_needs needs = needs_of(shape_, format_, work);
    const double needed = work.is_bound_by_memory() ? needs.bytes : needs.operations;
    std::vector<double> shares(seconds.size());
    std::ranges::transform(seconds, ceilings, shares.begin(), [&](double step, double ceiling) {
      return 100 * needed / step / ceiling;
    });
    const auto [least, most] = std::ranges::minmax(shares);
    return fmt::format("  {:.0f}% ({:.0f} to {:.0f}) of {:.1f} {}", median_of(shares), least, most,
                       median_of(ceilings) / 1e9, work.is_bound_by_memory() ? "GB/s" : "GOP/s");
  }

  architecture shape_;
  quantization format_;
  troupe::benchmarks::ceilings machine_;
  std::unique_ptr<executor> device_;
};

} // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2) {
    fmt::print(stderr, "usage: executor_benchmark MODEL_FOLDER bf16|int8 [WORKLOAD...]\n");
    return 2;
  }
  benchmark bench({
      .source = {arguments[0]},
      .quantize = arguments[1] == "int8" ? quantization::int8 : quantization::none,
      .grant = {usable_physical_cores(), usable_memory_bytes()},
  });
  const std::span chosen = std::span(arguments).subspan(2);
  for (const workload& work : workloads) {
    if (chosen.empty() || std::ranges::count(chosen, work.name) > 0) {
      bench.measure(work);
    }
  }
}

#include "engine/cuda/forward/model_runner.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace troupe::engine::cuda {
namespace {

constexpr std::array graph_rows{1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256};

} // namespace

runner_bytes model_runner::measure(const gpu& device, const checkpoint& source,
                                   const runner_settings& settings) {
  const model_runner counted(device, source, settings, allocations::only_counting());
  return {counted.weight_bytes_, counted.memory_.device_bytes() - counted.weight_bytes_,
          counted.model_.block_elements() * sizeof(bf16)};
}

model_runner::model_runner(const gpu& device, const checkpoint& source,
                           const runner_settings& settings, allocations memory)
    : device_(device),
      blocks_(settings.blocks),
      memory_(std::move(memory)),
      model_(arrange(source, settings.format, memory_, uploads_)),
      weight_bytes_(memory_.device_bytes()),
      plan_(model_.heads(), device.facts().multiprocessors),
      forward_(model_, plan_, settings.step_tokens, memory_),
      sampler_(static_cast<int>(source.shape.vocabulary_size),
               std::min(settings.step_tokens, graph_rows.back()), memory_) {}

model_runner::model_runner(const gpu& device, const checkpoint& source,
                           const runner_settings& settings, const upload_watcher& watch)
    : model_runner(device, source, settings, allocations()) {
  pool_ = memory_.on_device<bf16>(blocks_ * model_.block_elements());
  upload_weights(device_, std::exchange(uploads_, {}), settings.threads, watch);
  record_graphs(settings.step_tokens);
}

// Each runs once first, so that CUDA and cuBLAS have loaded its kernels. No two sequences write to
// one block, so there are never more than blocks.
void model_runner::record_graphs(int most_rows) {
  for (const int rows : graph_rows) {
    if (rows > most_rows ||
        (!graphs_.empty() && std::cmp_less_equal(blocks_, graphs_.rbegin()->first))) {
      break;
    }
    const auto enqueue = [&] { forward_.run_layers(device_, plan_.extent(), pool_); };
    plan_.describe({});
    plan_.pad_to(rows);
    forward_.send(device_, plan_);
    enqueue();
    graphs_.emplace(rows, device_.record(enqueue));
    device_.finish();
  }
}

std::vector<scored_token> model_runner::run(const step_batch& batch) {
  device_.make_current();
  plan_.describe(batch.segments);
  check_bounds(batch);
  if (plan_.rows.empty()) {
    return {};
  }
  const auto graph = graphs_.lower_bound(plan_.extent().rows);
  if (graph != graphs_.end() && plan_.prompt_tiles.empty()) {
    plan_.pad_to(graph->first);
    forward_.send(device_, plan_);
    device_.replay(graph->second);
  } else {
    forward_.send(device_, plan_);
    forward_.run_layers(device_, plan_.extent(), pool_);
  }

  // The first round is prepared while the layers run.
  std::vector<scored_token> tokens;
  tokens.reserve(batch.readouts.size());
  while (tokens.size() < batch.readouts.size()) {
    const int count = sampler_.begin(device_, std::span(batch.readouts).subspan(tokens.size()));
    forward_.compute_logits(device_, sampler_.rows(), count, sampler_.logits());
    sampler_.finish(device_, tokens);
  }
  if (tokens.empty()) {
    device_.finish();
  }
  return tokens;
}

// A kernel would go past its buffers without a word.
void model_runner::check_bounds(const step_batch& batch) const {
  const architecture& shape = model_.shape;
  for (const step_row& row : plan_.rows) {
    invariant(static_cast<std::uint32_t>(row.token) < shape.vocabulary_size,
              "a token is in the vocabulary");
    invariant(std::cmp_less(row.position, shape.max_context), "a segment lies within the context");
  }
  for (const block_id block : plan_.block_table) {
    invariant(static_cast<std::uint32_t>(block) < blocks_, "a block is in the pool");
  }
  std::size_t least_row = 0;
  for (const readout& request : batch.readouts) {
    invariant(request.row >= least_row && request.row < plan_.rows.size(),
              "readouts name rows of the step, in ascending order");
    least_row = request.row + 1;
  }
}

} // namespace troupe::engine::cuda

#include "engine/cuda/forward/model_runner.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/cuda/driver/status.hpp"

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
      has_other_ranks_(settings.sum != nullptr),
      ahead_(plan_),
      forward_(model_, plan_, settings.step_tokens, memory_, settings.sum),
      sampler_(static_cast<int>(source.shape.vocabulary_size),
               std::min(settings.step_tokens, graph_rows.back()), memory_) {}

model_runner::model_runner(const gpu& device, const checkpoint& source,
                           const runner_settings& settings)
    : model_runner(device, source, settings, allocations()) {
  pool_ = memory_.on_device<bf16>(blocks_ * model_.block_elements());
  upload_weights(device_, std::exchange(uploads_, {}), settings.threads);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  ahead_done_ = {event,
                 [](cudaEvent_t it) { check_release(cudaEventDestroy(it), "ending an event"); }};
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
  if (!ahead_.begins_with(plan_)) {
    if (!ahead_.rows.empty()) {
      device_.finish();
    }
    start_layers(plan_);
  }

  // The next plan and the first round are prepared while the layers run.
  const bool may_guess =
      !has_other_ranks_ &&
      graphs_.lower_bound(static_cast<int>(batch.segments.size())) != graphs_.end();
  ahead_.describe(may_guess ? forecast_.follow(batch, model_.shape.max_context)
                            : std::span<const segment>());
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
  if (!ahead_.rows.empty()) {
    start_ahead(tokens);
  }
  return tokens;
}

// Ranks with unlike heads may tile a short prompt differently, but must pad to the same rows.
void model_runner::start_layers(step_plan& plan) {
  const auto graph = graphs_.lower_bound(plan.extent().rows);
  if (graph != graphs_.end() &&
      (has_other_ranks_ ? plan.only_decodes : plan.prompt_tiles.empty())) {
    plan.pad_to(graph->first);
    forward_.send(device_, plan);
    device_.replay(graph->second);
  } else {
    forward_.send(device_, plan);
    forward_.run_layers(device_, plan.extent(), pool_);
  }
}

void model_runner::start_ahead(std::span<const scored_token> tokens) {
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    ahead_.rows[row].token = tokens[row].token;
  }
  start_layers(ahead_);
  check(cudaEventRecord(ahead_done_.get(), device_.stream()), "marking a step");
}

void model_runner::await_layers_ahead() const {
  check(cudaEventSynchronize(ahead_done_.get()), "work on the GPU");
}

// A kernel would go past its buffers without a word.
void model_runner::check_bounds(const step_batch& batch) const {
  const architecture& shape = model_.shape;
  for (const step_row& row : plan_.rows) {
    invariant(static_cast<std::uint32_t>(row.token) < shape.vocabulary_size ||
                  (is_picture_token(row.token) && shape.takes_pictures),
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

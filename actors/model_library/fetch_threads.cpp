#include "actors/model_library/fetch_threads.hpp"

#include <stdexcept>

#include "engine/model/checkpoint.hpp"
#include "transport/hub/resolve_model.hpp"

namespace troupe::actors {
namespace {

std::uint64_t size_of(const engine::weight_tensor& matrix) {
  return std::uint64_t{matrix.rows} * matrix.columns;
}

/// Norms, biases and routers are too small to count.
std::uint64_t count_parameters(const engine::checkpoint& model) {
  std::uint64_t count = size_of(model.token_embedding);
  count += model.output ? size_of(*model.output) : 0;
  for (const engine::layer_weights& layer : model.layers) {
    count += size_of(layer.query.weight) + size_of(layer.key.weight) + size_of(layer.value.weight);
    count += size_of(layer.attention_output.weight);
    for (const engine::feed_forward_weights& block : layer.feed_forward) {
      count += size_of(block.up.weight) + size_of(block.down.weight);
      count += block.gate ? size_of(block.gate->weight) : 0;
    }
  }
  return count;
}

} // namespace

engine::model_source resolve_from_hub(const std::string& model, const std::stop_token& stop) {
  const transport::progress_listener print = transport::progress_printer();
  return transport::resolve_model(model, [&](const transport::download_progress& progress) {
    if (stop.stop_requested()) {
      throw std::runtime_error("the node is stopping");
    }
    print(progress);
  });
}

void fetch_threads::start(const std::string& model,
                          std::function<void(std::variant<fetched_model, std::string>)> done) {
  const std::scoped_lock lock(mutex_);
  jobs_.remove_if([](const job& each) { return each.has_ended.load(); });
  job& next = jobs_.emplace_back();
  next.thread =
      std::jthread([this, &next, model, done = std::move(done)](const std::stop_token& stop) {
        try {
          const engine::model_source source = resolve_(model, stop);
          done(fetched_model{source, count_parameters(engine::open_checkpoint(source))});
        } catch (const std::exception& error) {
          done(error.what());
        }
        next.has_ended = true;
      });
}

} // namespace troupe::actors

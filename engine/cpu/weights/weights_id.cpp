#include "engine/cpu/weights/weights_id.hpp"

#include <array>
#include <vector>

#include "engine/ranks/collectives.hpp"

namespace troupe::engine::cpu {

// The cache holds only matrices: the shape, norms and biases are read at every start.
std::string weights_id_of(const packed_model& model, const digest& matrices) {
  digest vectors;
  for (std::size_t index = 0; index < model.vectors.size(); ++index) {
    vectors += digest_of(std::as_bytes(std::span(model.vectors[index])), index);
  }
  const std::array parts{digest_of(model.shape), matrices, vectors};
  return to_string(digest_of(std::as_bytes(std::span(parts)), 0));
}

std::string read_weights_id(const checkpoint& whole, rank_group& group, thread_pool& threads) {
  packed_model model;
  const packing_plan plan = arrange(whole, quantization::none, model);
  std::vector<digest> parts(threads.size());
  threads.for_each(plan.matrices(), [&](std::size_t matrix, std::size_t thread) {
    parts[thread] += plan.digest_of_rows(matrix, group.self);
  });
  digest own;
  for (const digest& part : parts) {
    own += part;
  }
  return weights_id_of(model,
                       reduce(group, own, [](digest& sum, const digest& next) { sum += next; }));
}

} // namespace troupe::engine::cpu

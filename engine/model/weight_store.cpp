#include "engine/model/weight_store.hpp"

#include <utility>

#include <fmt/core.h>
#include <xxhash.h>

#include "engine/model/files/row_readers.hpp"

namespace troupe::engine {

weight_store::weight_store(const model_source& source, std::string_view body_prefix)
    : body_prefix_(body_prefix), base_(open_safetensors(source.folder, "model"), "config.json") {
  if (source.adapter) {
    adapter_.emplace(*source.adapter);
  }
}

std::string weight_store::name_in_files(const std::string& name) const {
  if (!base_.has(name) && name.starts_with(body_prefix_)) {
    if (std::string bare = name.substr(body_prefix_.size()); base_.has(bare)) {
      return bare;
    }
  }
  return name;
}

bool weight_store::has(const std::string& name) const {
  return base_.has(name_in_files(name));
}

const stored_tensor& weight_store::take_base(const std::string& name,
                                             const std::vector<std::uint64_t>& shape) {
  return base_.take(name_in_files(name), shape);
}

const stored_tensor& weight_store::replaced(const std::string& name, const stored_tensor& base) {
  const stored_tensor* copy = adapter_ ? adapter_->take_replacement(name, base.shape) : nullptr;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the stock owns both.
  return copy == nullptr ? base : *copy;
}

weight_tensor weight_store::merged(const std::string& module, weight_tensor weight) {
  return adapter_ ? adapter_->merge(module, std::move(weight)) : std::move(weight);
}

weight_tensor weight_store::vector(const std::string& name, std::uint32_t size) {
  return read_as_stored(replaced(name, take_base(name, {size})), 1, size);
}

norm_weights weight_store::layer_norm(const std::string& module, std::uint32_t size) {
  return {vector(module + ".weight", size), vector(module + ".bias", size)};
}

weight_tensor weight_store::matrix(const std::string& module, std::uint32_t rows,
                                   std::uint32_t columns) {
  const std::string name = module + ".weight";
  const stored_tensor& stored = replaced(name, take_base(name, {rows, columns}));
  return merged(module, read_as_stored(stored, rows, columns));
}

weight_tensor weight_store::transposed_matrix(const std::string& module, std::uint32_t rows,
                                              std::uint32_t columns) {
  const std::string name = module + ".weight";
  const stored_tensor& stored = replaced(name, take_base(name, {columns, rows}));
  return merged(module, read_transposed(stored, rows, columns));
}

weight_tensor weight_store::stacked_matrices(const std::string& name, std::uint32_t count,
                                             std::uint32_t rows, std::uint32_t columns) {
  return read_as_stored(replaced(name, take_base(name, {count, rows, columns})), count * rows,
                        columns);
}

weight_tensor weight_store::filters(const std::string& module, std::uint32_t count,
                                    std::uint32_t channels, std::uint32_t edge) {
  return read_as_stored(take_base(module + ".weight", {count, channels, edge, edge}), count,
                        channels * edge * edge);
}

void weight_store::read_embeddings(const std::string& module, bool tied, checkpoint& model) {
  const std::string head = "lm_head";
  const std::uint32_t rows = model.shape.vocabulary_size;
  const std::uint32_t columns = model.shape.hidden_size;
  const bool has_input = has(module + ".weight");
  // transformers unties two stored matrices that differ. Using both needs no comparison.
  if (!tied || (has_input && has(head + ".weight"))) {
    model.token_embedding = matrix(module, rows, columns);
    model.output = matrix(head, rows, columns);
    return;
  }

  const std::string& stored_as = !has_input && has(head + ".weight") ? head : module;
  const stored_tensor* shared = &take_base(stored_as + ".weight", {rows, columns});
  if (const auto* copy = adapter_ ? adapter_->take_base_layer(module, shared->shape) : nullptr) {
    shared = copy;
  }
  const auto adapted_as = [&](const std::string& role) {
    return merged(role, read_as_stored(replaced(role + ".weight", *shared), rows, columns));
  };
  model.token_embedding = adapted_as(module);
  // An adapter changes each of the two roles by itself, which unties them.
  if (adapter_ && (adapter_->changes(module) || adapter_->changes(head))) {
    model.output = adapted_as(head);
  }
}

void weight_store::refuse_leftovers(const std::vector<std::string_view>& harmless_endings) const {
  base_.refuse_leftovers(harmless_endings);
  if (adapter_) {
    adapter_->refuse_leftovers();
  }
}

std::string weight_store::fingerprint(const settings& config) const {
  const std::string identities =
      config.identity() + base_.identity() + (adapter_ ? adapter_->identity() : "");
  const XXH128_hash_t hash = XXH3_128bits(identities.data(), identities.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

} // namespace troupe::engine

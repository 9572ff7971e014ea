#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/tensor_stock.hpp"
#include "engine/model/lora_adapter.hpp"

namespace troupe::engine {

/// A model's weights by module name, with its adapter merged in. Each getter throws `model_error`
/// unless the files hold the tensor in the shape asked for.
class weight_store {
public:
  /// `body_prefix`, such as "model.", starts the module names but may be missing in the files.
  weight_store(const model_source& source, std::string_view body_prefix);

  [[nodiscard]] bool has(const std::string& name) const;

  /// The tensor `name`, of [size].
  weight_tensor vector(const std::string& name, std::uint32_t size);
  /// MODULE.weight and MODULE.bias, each of [size].
  norm_weights layer_norm(const std::string& module, std::uint32_t size);
  /// MODULE.weight, of [rows][columns].
  weight_tensor matrix(const std::string& module, std::uint32_t rows, std::uint32_t columns);
  /// The same, but stored as [columns][rows].
  weight_tensor transposed_matrix(const std::string& module, std::uint32_t rows,
                                  std::uint32_t columns);
  /// The tensor `name`, of [count][rows][columns], as one matrix of count * rows rows.
  weight_tensor stacked_matrices(const std::string& name, std::uint32_t count, std::uint32_t rows,
                                 std::uint32_t columns);

  /// MODULE.weight, of [count][channels][edge][edge], as one row for each filter.
  weight_tensor filters(const std::string& module, std::uint32_t count, std::uint32_t channels,
                        std::uint32_t edge);

  /// Sets the model's token embedding from `module`, and its output matrix unless that is the same.
  void read_embeddings(const std::string& module, bool tied, checkpoint& model);

  /// The tensors whose names start so belong to another part of the model.
  void leave_out(std::string_view prefix) { base_.leave_out(prefix); }

  /// Call it last. Throws `model_error` for a weight that nobody asked for.
  void refuse_leftovers(const std::vector<std::string_view>& harmless_endings) const;

  /// A hash of the identities of the config and of all files read here.
  [[nodiscard]] std::string fingerprint(const settings& config) const;

private:
  [[nodiscard]] std::string name_in_files(const std::string& name) const;
  const stored_tensor& take_base(const std::string& name, const std::vector<std::uint64_t>& shape);
  /// The adapter's copy of `name` if it has one, or else `base`.
  const stored_tensor& replaced(const std::string& name, const stored_tensor& base);
  weight_tensor merged(const std::string& module, weight_tensor weight);

  std::string body_prefix_;
  tensor_stock base_;
  std::optional<lora_adapter> adapter_;
};

} // namespace troupe::engine

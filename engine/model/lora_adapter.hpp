#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/settings.hpp"
#include "engine/model/files/tensor_stock.hpp"

namespace troupe::engine {

/// A PEFT LoRA folder. Modules and tensors go by the names that they have in the base model.
class lora_adapter {
public:
  /// Throws `model_error`, as do the functions that take tensors.
  explicit lora_adapter(const std::filesystem::path& folder);

  [[nodiscard]] std::string identity() const { return config_.identity() + tensors_.identity(); }

  /// Whether the adapter replaces the module's weight or adds to it.
  [[nodiscard]] bool changes(const std::string& module) const;

  /// The adapter's own copy of a tensor, which takes the place of the base model's; or null.
  const stored_tensor* take_replacement(const std::string& name,
                                        const std::vector<std::uint64_t>& shape);

  /// The adapter's copy of the weight that lies beneath a module's update; or null.
  const stored_tensor* take_base_layer(const std::string& module,
                                       const std::vector<std::uint64_t>& shape);

  /// weight + scale * B A, or just the weight if the module has no update.
  weight_tensor merge(const std::string& module, weight_tensor weight);

  void refuse_leftovers() const { tensors_.refuse_leftovers({}); }

private:
  const stored_tensor* take_if_present(const std::string& name,
                                       const std::vector<std::uint64_t>& shape);

  settings config_;
  tensor_stock tensors_;
};

} // namespace troupe::engine

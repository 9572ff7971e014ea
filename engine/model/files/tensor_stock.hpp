#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model/files/safetensors.hpp"

namespace troupe::engine {

/// Hands out an archive's tensors and remembers which nobody asked for, since a weight that is left
/// out would change the result without a word.
class tensor_stock {
public:
  /// `shapes_from` names the file that the expected shapes follow from.
  tensor_stock(tensor_archive archive, std::string shapes_from);

  [[nodiscard]] bool has(const std::string& name) const { return archive_.tensors.contains(name); }
  [[nodiscard]] const std::string& identity() const { return archive_.identity; }

  /// Throws `model_error` unless the tensor is there, in a float type and of this shape.
  const stored_tensor& take(const std::string& name, const std::vector<std::uint64_t>& shape);

  /// Counts those whose names start so as taken.
  void leave_out(std::string_view prefix);

  /// Throws `model_error` for a tensor that was never taken, unless its name has a harmless ending.
  void refuse_leftovers(const std::vector<std::string_view>& harmless_endings) const;

private:
  tensor_archive archive_;
  std::string shapes_from_;
  std::set<std::string> taken_;
};

} // namespace troupe::engine

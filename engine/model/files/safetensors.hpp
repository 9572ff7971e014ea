#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model/files/mapped_file.hpp"

namespace troupe::engine {

enum class stored_type : std::uint8_t { bf16, f16, f32 };

constexpr std::size_t stored_bytes(stored_type type) {
  return type == stored_type::f32 ? 4 : 2;
}

/// A tensor as it lies in its file: row-major, little-endian and not necessarily aligned.
struct stored_tensor {
  std::shared_ptr<const mapped_file> file;
  std::string type_name;
  /// Absent for the types that no weight may have, such as those of old attention masks.
  std::optional<stored_type> type;
  std::vector<std::uint64_t> shape;
  /// With a `type`, exactly as many as the shape needs.
  std::string_view bytes;
};

/// The tensors of one safetensors file or of all its shards, with their headers checked.
struct tensor_archive {
  /// The single file, or the index.
  std::filesystem::path path;
  std::map<std::string, stored_tensor> tensors;
  /// The identities of all files read.
  std::string identity;
};

/// Opens STEM.safetensors or, failing that, STEM.safetensors.index.json. Throws `model_error`.
tensor_archive open_safetensors(const std::filesystem::path& folder, std::string_view stem);

} // namespace troupe::engine

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/types/replica.hpp"
#include "engine/types/signature.hpp"
#include "engine/types/tensor.hpp"

namespace troupe::engine {

/// One ONNX graph, loaded into ONNX Runtime. One thread at a time calls it.
class onnx_session {
public:
  onnx_session() = default;
  onnx_session(const onnx_session&) = delete;
  onnx_session& operator=(const onnx_session&) = delete;
  virtual ~onnx_session() = default;

  /// In the graph's order. Inputs that have a value in the file are left out.
  [[nodiscard]] virtual const std::vector<field_spec>& inputs() const = 0;
  /// One that is not a tensor has the type `json`.
  [[nodiscard]] virtual const std::vector<field_spec>& outputs() const = 0;

  /// Hashes the file and its external data.
  [[nodiscard]] virtual const std::string& weights_id() const = 0;
  [[nodiscard]] virtual std::uint64_t weight_bytes() const = 0;

  /// Takes inputs by name, of the graph's own types, and gives the `wanted` outputs in that order.
  /// Throws `prediction_error` if the graph refuses them.
  virtual std::vector<tensor> run(std::span<const tensor> inputs,
                                  std::span<const std::string> wanted) = 0;
};

/// Runs `file` on the replica's threads and device. Only a worker calls it, since the first call
/// loads ONNX Runtime. Throws `model_error`.
std::unique_ptr<onnx_session> open_onnx_session(const std::filesystem::path& file,
                                                const replica_spec& spec);

} // namespace troupe::engine

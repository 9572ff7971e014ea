#pragma once

#include <memory>
#include <vector>

#include "engine/cuda/forward/model_runner.hpp"
#include "engine/cuda/nccl/communicator.hpp"
#include "engine/ports/block_access.hpp"

namespace troupe::engine::cuda {

/// Copies blocks to and from a GPU's pool on a stream of its own, through pinned memory, and opens
/// NCCL lanes to other GPUs.
class gpu_blocks final : public block_access {
public:
  /// `device` and `runner` must outlive it, and it its lanes.
  gpu_blocks(const gpu& device, const model_runner& runner, std::size_t block_bytes,
             nccl_limits limits = {});
  ~gpu_blocks() override;

  void read(block_id block, std::span<std::byte> target) override;
  void write(block_id block, std::span<const std::byte> source) override;
  void prepare() override;

  [[nodiscard]] std::string lane_end() const override { return device_.facts().uuid; }
  [[nodiscard]] std::string invite() override;
  [[nodiscard]] std::unique_ptr<block_lane> open_lane(const std::string& invitation,
                                                      bool is_sender) override;

private:
  class lane;
  struct lane_parts;

  [[nodiscard]] lane_parts& spare_parts();
  [[nodiscard]] std::span<std::byte> bytes_of(block_id block) const;
  /// Returns once it is done.
  void copy(void* target, const void* source, cudaMemcpyKind kind) const;

  const gpu& device_;
  const model_runner& runner_;
  nccl_limits limits_;
  owned<cudaStream_t> stream_;
  allocations memory_;
  std::span<std::byte> pinned_;
  /// They are used again and not freed, since freeing waits for all lanes, even a dead peer's.
  std::vector<std::unique_ptr<lane_parts>> lane_parts_;
};

} // namespace troupe::engine::cuda

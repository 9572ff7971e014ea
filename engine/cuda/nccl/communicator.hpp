#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <span>

#include "engine/cuda/nccl/nccl_library.hpp"

namespace troupe::engine::cuda {

/// What all ranks of one communicator open it with. It starts a listener in this process. Throws
/// `peer_error`, and `model_error` without NCCL.
nccl_id new_nccl_id();

struct nccl_limits {
  /// From the last call that started anything.
  std::chrono::milliseconds patience{std::chrono::seconds(30)};
  /// The process exits if an abort takes longer, since only that then frees the GPU.
  std::chrono::milliseconds abort_time{std::chrono::seconds(10)};
};

/// An NCCL communicator that never blocks. A call only starts its work, and no other may follow
/// before `is_settled`; the work is then on its stream. On a failure it aborts itself, and throws
/// `peer_error`, or `device_error` if CUDA has failed. For one thread at a time, whose current GPU
/// is `gpu_index`.
class communicator {
public:
  communicator(int gpu_index, const nccl_id& id, int rank, int ranks, nccl_limits limits);
  communicator(const communicator&) = delete;
  communicator& operator=(const communicator&) = delete;
  /// Waits for its abort. Graphs that hold its work must be gone.
  ~communicator();

  void set_patience(std::chrono::milliseconds patience) { limits_.patience = patience; }

  void sum(std::span<float> values, cudaStream_t stream);
  void send(std::span<const std::byte> bytes, int peer, cudaStream_t stream);
  void receive(std::span<std::byte> bytes, int peer, cudaStream_t stream);

  /// Call it again and again while waiting, for the stream too: it keeps the deadline.
  [[nodiscard]] bool is_settled();
  void settle();
  /// Starts the deadline anew, for work that a graph has queued.
  void note_start() { started_ = std::chrono::steady_clock::now(); }

  /// Ends its work on another thread. Safe to repeat.
  void abort();
  [[nodiscard]] bool has_ended() const;

private:
  /// `call` returns NCCL's status.
  template <class Call>
  void start(const char* action, const Call& call);
  void require(nccl_status status);
  [[noreturn]] void fail(const std::string& reason);

  int gpu_index_;
  nccl_limits limits_;
  nccl_comm handle_ = nullptr;
  const char* action_ = "";
  std::chrono::steady_clock::time_point started_;
  /// Valid once it is being aborted.
  std::future<void> ending_;
};

} // namespace troupe::engine::cuda

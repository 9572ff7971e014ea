#include "engine/cuda/nccl/communicator.hpp"

#include <cstdio>
#include <cstdlib>
#include <thread>

#include <fmt/core.h>

#include "engine/cuda/driver/status.hpp"

namespace troupe::engine::cuda {
namespace {

void abort_in_time(int gpu_index, nccl_comm handle, std::chrono::milliseconds limit) {
  const std::future<void> aborting = std::async(std::launch::async, [=] {
    check_release(cudaSetDevice(gpu_index), "choosing a GPU");
    if (const nccl_status status = load_nccl().abort(handle); status != nccl_status::success) {
      fmt::print(stderr, "NCCL has failed in aborting: {}\n", load_nccl().error_text(status));
    }
  });
  if (aborting.wait_for(limit) == std::future_status::timeout) {
    fmt::print(stderr, "NCCL has not aborted within {} ms, so this worker ends\n", limit.count());
    std::_Exit(EXIT_FAILURE);
  }
}

} // namespace

nccl_id new_nccl_id() {
  nccl_id id{};
  if (const nccl_status status = load_nccl().get_unique_id(&id); status != nccl_status::success) {
    throw peer_error(
        fmt::format("NCCL has failed in listening: {}", load_nccl().error_text(status)));
  }
  return id;
}

template <class Call>
void communicator::start(const char* action, const Call& call) {
  if (ending_.valid()) {
    throw peer_error("NCCL has been aborted");
  }
  action_ = action;
  note_start();
  require(call(load_nccl()));
}

communicator::communicator(int gpu_index, const nccl_id& id, int rank, int ranks,
                           nccl_limits limits)
    : gpu_index_(gpu_index), limits_(limits) {
  nccl_config config;
  start("connecting", [&](const nccl_library& nccl) {
    return nccl.init_rank_config(&handle_, ranks, id, rank, &config);
  });
}

communicator::~communicator() {
  abort();
}

void communicator::sum(std::span<float> values, cudaStream_t stream) {
  start("a sum over ranks", [&](const nccl_library& nccl) {
    return nccl.all_reduce(values.data(), values.data(), values.size(), nccl_type::floats,
                           nccl_operation::sum, handle_, stream);
  });
}

void communicator::send(std::span<const std::byte> bytes, int peer, cudaStream_t stream) {
  start("sending", [&](const nccl_library& nccl) {
    return nccl.send(bytes.data(), bytes.size(), nccl_type::bytes, peer, handle_, stream);
  });
}

void communicator::receive(std::span<std::byte> bytes, int peer, cudaStream_t stream) {
  start("receiving", [&](const nccl_library& nccl) {
    return nccl.receive(bytes.data(), bytes.size(), nccl_type::bytes, peer, handle_, stream);
  });
}

bool communicator::is_settled() {
  if (ending_.valid()) {
    throw peer_error("NCCL has been aborted");
  }
  nccl_status state = nccl_status::success;
  require(load_nccl().get_async_error(handle_, &state));
  require(state);
  if (std::chrono::steady_clock::now() - started_ > limits_.patience) {
    fail(fmt::format("a peer has not answered for {:.1f} s",
                     std::chrono::duration<double>(limits_.patience).count()));
  }
  return state == nccl_status::success;
}

void communicator::settle() {
  while (!is_settled()) {
    std::this_thread::yield();
  }
}

void communicator::abort() {
  if (handle_ != nullptr && !ending_.valid()) {
    ending_ =
        std::async(std::launch::async, abort_in_time, gpu_index_, handle_, limits_.abort_time);
  }
}

bool communicator::has_ended() const {
  return ending_.valid() && ending_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void communicator::require(nccl_status status) {
  if (status == nccl_status::cuda_error) {
    abort();
    throw device_error(fmt::format("CUDA has failed under NCCL in {}", action_));
  }
  if (status != nccl_status::success && status != nccl_status::in_progress) {
    fail(fmt::format("{}; NCCL_DEBUG=WARN says more", load_nccl().error_text(status)));
  }
}

void communicator::fail(const std::string& reason) {
  abort();
  throw peer_error(fmt::format("NCCL has failed in {}: {}", action_, reason));
}

} // namespace troupe::engine::cuda

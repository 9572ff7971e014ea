#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include "engine/cuda/nccl/nccl_library.hpp"
#include "engine/types/model_source.hpp"
#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/gpu/emulation/grid.hpp"

// Ranks talk through files in a folder that their id names, so they may be threads or processes.
// As with the real one, a peer that has died is simply never heard from again.

namespace troupe::engine::cuda {
namespace {

namespace emulation = test::emulation;
namespace fs = std::filesystem;

void require_of_nccl(bool holds, std::string_view rule) {
  if (!holds) {
    emulation::report_misuse(rule);
  }
}

/// What queued work needs, which may outlive its communicator.
struct rank_state {
  fs::path folder;
  int rank = 0;
  int ranks = 0;
  std::atomic<bool> is_aborted = false;
  /// By peer.
  std::map<int, int> sent;
  std::map<int, int> taken;
  bool is_summing = false;

  void write(const std::string& name, std::string_view bytes) const {
    const fs::path partial = folder / (name + ".partial");
    std::ofstream(partial, std::ios::binary) << bytes;
    std::error_code is_gone;
    fs::rename(partial, folder / name, is_gone);
  }

  [[nodiscard]] std::optional<std::string> read(const std::string& name) const {
    const std::ifstream file(folder / name, std::ios::binary);
    return file ? std::optional((std::ostringstream() << file.rdbuf()).str()) : std::nullopt;
  }

  static std::string message_name(int from, int to, int number) {
    return std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number);
  }

  void post(int peer, const void* start, std::size_t bytes) {
    write(message_name(rank, peer, sent[peer]++), {static_cast<const char*>(start), bytes});
  }

  bool has_message(int peer) { return fs::exists(folder / message_name(peer, rank, taken[peer])); }

  std::string take(int peer, std::size_t bytes) {
    const std::string name = message_name(peer, rank, taken[peer]++);
    const std::string message = read(name).value_or(std::string(bytes, 0));
    require_of_nccl(message.size() == bytes, "two ranks give NCCL different counts");
    std::error_code is_gone;
    fs::remove(folder / name, is_gone);
    return message;
  }

  bool try_sum(const float* source, float* target, std::size_t count) {
    const std::size_t bytes = count * sizeof(float);
    for (int peer = 0; peer < ranks && !is_summing; ++peer) {
      post(peer, source, bytes);
    }
    is_summing = true;
    for (int peer = 0; peer < ranks; ++peer) {
      if (!has_message(peer)) {
        return false;
      }
    }
    std::fill_n(target, count, 0.0F);
    for (int peer = 0; peer < ranks; ++peer) {
      const std::string part = take(peer, bytes);
      std::transform(target, target + count, reinterpret_cast<const float*>(part.data()), target,
                     std::plus{});
    }
    is_summing = false;
    return true;
  }
};

} // namespace

struct opaque_communicator {
  std::shared_ptr<rank_state> state = std::make_shared<rank_state>();
  nccl_status status = nccl_status::in_progress;
  /// Work reaches its stream only once its status has been asked for twice.
  std::function<void()> launch;
  int polls = 0;
};

namespace {

nccl_status status_of_meeting(const rank_state& self) {
  std::set<std::string> gpus;
  for (int rank = 0; rank < self.ranks; ++rank) {
    const std::optional<std::string> gpu = self.read("rank-" + std::to_string(rank));
    if (!gpu) {
      return nccl_status::in_progress;
    }
    gpus.insert(*gpu);
  }
  return std::cmp_equal(gpus.size(), self.ranks) ? nccl_status::success
                                                 : nccl_status::invalid_usage;
}

nccl_status get_version(int* version) {
  *version = emulation::has_fault("old-nccl", emulation::current_gpu()) ? 21803 : 22700;
  return nccl_status::success;
}

nccl_status get_unique_id(nccl_id* id) {
  std::string name = "nccl-XXXXXX";
  std::string path = emulation::shared_folder() / name;
  require_of_nccl(::mkdtemp(path.data()) != nullptr, "the emulation has no folder for NCCL");
  *id = {};
  std::ranges::copy(path.substr(path.size() - name.size()), id->bytes.begin());
  return nccl_status::success;
}

nccl_status init_rank_config(nccl_comm* handle, int ranks, nccl_id id, int rank,
                             nccl_config* config) {
  if (rank < 0 || rank >= ranks || config->magic != 0xcafebeef) {
    return nccl_status::invalid_argument;
  }
  require_of_nccl(config->blocking == 0 && config->version >= 21400, "a communicator may block");
  *handle = new opaque_communicator;
  rank_state& self = *(*handle)->state;
  self.folder = emulation::shared_folder() / id.bytes.data();
  self.rank = rank;
  self.ranks = ranks;
  self.write("rank-" + std::to_string(rank), emulation::uuid_of(emulation::current_gpu()));
  return nccl_status::in_progress;
}

nccl_status get_async_error(nccl_comm handle, nccl_status* status) {
  if (handle->status == nccl_status::in_progress && !handle->launch) {
    handle->status = status_of_meeting(*handle->state);
  } else if (handle->launch && ++handle->polls % 2 == 0) {
    std::exchange(handle->launch, nullptr)();
    handle->status = nccl_status::success;
  }
  *status = emulation::has_fault("nccl-error", emulation::current_gpu()) ? nccl_status::cuda_error
                                                                         : handle->status;
  return nccl_status::success;
}

nccl_status abort_communicator(nccl_comm handle) {
  while (emulation::the_gpu.nccl_hangs_in_abort) {
    ::pause();
  }
  // Its last messages stay until every rank has left.
  rank_state& self = *handle->state;
  self.is_aborted = true;
  self.write("left-" + std::to_string(self.rank), "yes");
  bool is_last = true;
  for (int rank = 0; rank < self.ranks; ++rank) {
    is_last = is_last && (self.read("left-" + std::to_string(rank)) ||
                          !self.read("rank-" + std::to_string(rank)));
  }
  if (std::error_code is_gone; is_last) {
    fs::remove_all(self.folder, is_gone);
  }
  delete handle;
  return nccl_status::success;
}

nccl_status start(nccl_comm handle, cudaStream_t stream, std::function<bool(rank_state&)> attempt) {
  require_of_nccl(handle->status == nccl_status::success,
                  "NCCL is called before its last call has settled");
  handle->launch = [stream, state = handle->state, attempt = std::move(attempt)] {
    emulation::enqueue_waiting(stream,
                               [state, attempt] { return state->is_aborted || attempt(*state); });
  };
  return handle->status = nccl_status::in_progress;
}

nccl_status all_reduce(const void* source, void* target, std::size_t count, nccl_type type,
                       nccl_operation operation, nccl_comm handle, cudaStream_t stream) {
  require_of_nccl(type == nccl_type::floats && operation == nccl_operation::sum,
                  "a reduction is not emulated");
  require_of_nccl(emulation::is_gpu_memory(source, count * sizeof(float)) &&
                      emulation::is_gpu_memory(target, count * sizeof(float)),
                  "a buffer for NCCL leaves the GPU's memory");
  return start(handle, stream, [=](rank_state& self) {
    return self.try_sum(static_cast<const float*>(source), static_cast<float*>(target), count);
  });
}

void check_message(const void* start, std::size_t count, nccl_type type, int peer,
                   const rank_state& self) {
  require_of_nccl(type == nccl_type::bytes, "a type of message is not emulated");
  require_of_nccl(peer >= 0 && peer < self.ranks && peer != self.rank,
                  "NCCL is given no other rank as a peer");
  require_of_nccl(emulation::is_gpu_memory(start, count),
                  "a buffer for NCCL leaves the GPU's memory");
}

nccl_status send_to(const void* source, std::size_t count, nccl_type type, int peer,
                    nccl_comm handle, cudaStream_t stream) {
  check_message(source, count, type, peer, *handle->state);
  return start(handle, stream, [=, is_posted = std::make_shared<bool>()](rank_state& self) {
    if (!std::exchange(*is_posted, true)) {
      self.post(peer, source, count);
    }
    return !fs::exists(self.folder /
                       rank_state::message_name(self.rank, peer, self.sent[peer] - 1));
  });
}

nccl_status receive_from(void* target, std::size_t count, nccl_type type, int peer,
                         nccl_comm handle, cudaStream_t stream) {
  check_message(target, count, type, peer, *handle->state);
  return start(handle, stream, [=](rank_state& self) {
    if (!self.has_message(peer)) {
      return false;
    }
    std::memcpy(target, self.take(peer, count).data(), count);
    return true;
  });
}

} // namespace

const nccl_library& load_nccl() {
  if (emulation::has_fault("no-nccl", emulation::current_gpu())) {
    throw model_error("several GPUs need NCCL, which this emulated machine lacks");
  }
  static const nccl_library library{
      get_unique_id,   init_rank_config,
      get_async_error, abort_communicator,
      all_reduce,      send_to,
      receive_from,    [](nccl_status /*status*/) { return "an emulated NCCL error"; },
      get_version};
  return library;
}

} // namespace troupe::engine::cuda

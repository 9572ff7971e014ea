#include "engine/cuda/pool/gpu_blocks.hpp"

#include <algorithm>
#include <utility>

#include "engine/cuda/driver/status.hpp"

namespace troupe::engine::cuda {
namespace {

/// For a communicator's buffers. No grant allows for them.
constexpr std::size_t lane_bytes = std::size_t{128} << 20U;

/// All lanes share a thread, and older releases keep one unfinished call for each thread.
void require_nccl_for_lanes() {
  constexpr int least_version = 22700;
  int version = 0;
  if (load_nccl().get_version(&version) != nccl_status::success || version < least_version) {
    throw peer_error("KV transfers through NCCL need its release 2.27 or later");
  }
}

} // namespace

struct gpu_blocks::lane_parts {
  owned<cudaStream_t> stream = create_stream();
  allocations memory;
  /// A block that is received waits here, so that an abort which is late harms no other.
  std::span<std::byte> room;
  /// Null while no lane has them.
  std::unique_ptr<communicator> nccl;
  bool is_given_up = false;
};

/// The sender is rank 0. NCCL connects two ranks at their first message, which may take long, so
/// opening ends with one that nobody waits for.
class gpu_blocks::lane final : public block_lane {
public:
  lane(gpu_blocks& pool, const nccl_id& id, bool is_sender)
      : pool_(pool), is_sender_(is_sender), parts_(&pool.spare_parts()) {
    parts_->nccl = std::make_unique<communicator>(pool.device_.facts().index, id, is_sender ? 0 : 1,
                                                  2, pool.limits_);
  }

  ~lane() override {
    nccl().abort();
    parts_->is_given_up = true;
  }

  bool is_free() override {
    if (is_idle_ || !nccl().is_settled()) {
      return is_idle_;
    }
    if (!std::exchange(has_spoken_, true)) {
      if (is_sender_) {
        start_sending(parts_->room);
      } else {
        receive();
      }
      return false;
    }
    is_idle_ = is_done(parts_->stream.get());
    return is_idle_;
  }

  void send(block_id block) override { start_sending(pool_.bytes_of(block)); }

  void receive() override {
    is_idle_ = false;
    nccl().receive(parts_->room, 0, parts_->stream.get());
  }

  void land(block_id block) override {
    pool_.copy(pool_.bytes_of(block).data(), parts_->room.data(), cudaMemcpyDeviceToDevice);
  }

private:
  communicator& nccl() { return *parts_->nccl; }

  void start_sending(std::span<const std::byte> bytes) {
    is_idle_ = false;
    nccl().send(bytes, 1, parts_->stream.get());
  }

  gpu_blocks& pool_;
  bool is_sender_;
  lane_parts* parts_;
  bool has_spoken_ = false;
  bool is_idle_ = false;
};

gpu_blocks::gpu_blocks(const gpu& device, const model_runner& runner, std::size_t block_bytes,
                       nccl_limits limits)
    : device_(device),
      runner_(runner),
      limits_(limits),
      stream_(create_stream()),
      pinned_(memory_.pinned<std::byte>(block_bytes)) {}

gpu_blocks::~gpu_blocks() = default;

void gpu_blocks::read(block_id block, std::span<std::byte> target) {
  copy(pinned_.data(), bytes_of(block).data(), cudaMemcpyDeviceToHost);
  std::ranges::copy(pinned_, target.begin());
}

void gpu_blocks::write(block_id block, std::span<const std::byte> source) {
  std::ranges::copy(source, pinned_.begin());
  copy(bytes_of(block).data(), pinned_.data(), cudaMemcpyHostToDevice);
}

void gpu_blocks::prepare() {
  device_.make_current();
  runner_.await_layers_ahead();
}

std::string gpu_blocks::invite() {
  try {
    device_.make_current();
    require_nccl_for_lanes();
    const nccl_id id = new_nccl_id();
    return {id.bytes.begin(), id.bytes.end()};
  } catch (const model_error& error) {
    throw peer_error(error.what());
  }
}

std::unique_ptr<block_lane> gpu_blocks::open_lane(const std::string& invitation, bool is_sender) {
  nccl_id id{};
  if (invitation.size() != id.bytes.size()) {
    throw peer_error("the sender's invitation to NCCL is garbled");
  }
  std::ranges::copy(invitation, id.bytes.begin());
  device_.make_current();
  if (device_.free_bytes() < lane_bytes) {
    throw peer_error("the GPU has no memory left for NCCL");
  }
  try {
    require_nccl_for_lanes();
    return std::make_unique<lane>(*this, id, is_sender);
  } catch (const model_error& error) {
    throw peer_error(error.what());
  }
}

gpu_blocks::lane_parts& gpu_blocks::spare_parts() {
  for (const std::unique_ptr<lane_parts>& parts : lane_parts_) {
    if (parts->is_given_up && parts->nccl->has_ended()) {
      parts->nccl.reset();
      parts->is_given_up = false;
    }
    if (!parts->nccl) {
      return *parts;
    }
  }
  auto parts = std::make_unique<lane_parts>();
  parts->room = {parts->memory.on_device<std::byte>(pinned_.size()), pinned_.size()};
  check(cudaMemsetAsync(parts->room.data(), 0, pinned_.size(), parts->stream.get()),
        "clearing GPU memory");
  return *lane_parts_.emplace_back(std::move(parts));
}

std::span<std::byte> gpu_blocks::bytes_of(block_id block) const {
  return {row_of(runner_.pool(), static_cast<std::size_t>(block), pinned_.size()), pinned_.size()};
}

void gpu_blocks::copy(void* target, const void* source, cudaMemcpyKind kind) const {
  device_.make_current();
  check(cudaMemcpyAsync(target, source, pinned_.size(), kind, stream_.get()), "copying a KV block");
  check(cudaStreamSynchronize(stream_.get()), "copying a KV block");
}

} // namespace troupe::engine::cuda

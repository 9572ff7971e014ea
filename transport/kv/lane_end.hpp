#pragma once

#include <memory>
#include <optional>
#include <string>

#include "transport/kv/link_protocol.hpp"
#include "transport/kv/ucx_worker.hpp"

namespace troupe::transport::kv {

/// Whether the blocks of a pair go through a lane: between two GPUs, unless UCX reaches both.
/// TROUPE_KV_TRANSPORT, set to `ucx` or `nccl`, overrules the latter.
bool prefers_lane(const ucx_context& sender, const link_address& receiver);

/// One link's end of a lane. Opening one takes longer than a transfer waits, so UCX carries the
/// blocks meanwhile, and for good if the lane fails.
class lane_end {
public:
  /// The sender's. Returns the invitation for the receiver, unless it has failed.
  std::optional<std::string> open(engine::block_access& pool);
  /// The receiver's.
  void open(engine::block_access& pool, const std::string& invitation);

  /// Looks how far the lane has come. The queries below are as of then.
  void advance(link_clock::time_point now);
  [[nodiscard]] link_clock::time_point due() const { return due_; }

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool is_free() const { return is_free_; }
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

  /// These need it free. A failure shows in `failure`.
  void send(engine::block_id block);
  void receive();
  void land(engine::block_id block);

private:
  template <class Call>
  void attempt(const Call& call);
  void occupy();

  std::unique_ptr<engine::block_lane> lane_;
  bool is_open_ = false;
  bool is_free_ = false;
  link_clock::time_point due_ = link_clock::time_point::max();
  std::optional<std::string> failure_;
};

} // namespace troupe::transport::kv

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/ports/rank_channel.hpp"
#include "transport/kv/ucx_worker.hpp"

namespace troupe::transport::kv {

/// Tagged messages on a worker of its own. A wait spins for about as long as a small sum takes, and
/// then sleeps.
class ucx_channel final : public engine::rank_channel {
public:
  /// Throws `link_error`.
  explicit ucx_channel(std::unique_ptr<ucx_worker> worker);
  ~ucx_channel() override;

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Blocks until the peer has called it too. Exactly one of the two `speaks_first`.
  void connect(const std::string& peer, bool speaks_first);

  void send(std::span<const std::byte> message) override;
  void receive(std::span<std::byte> message) override;
  void close() override { is_closed_ = true; }

private:
  void put(std::span<const std::byte> message, std::uint64_t tag);
  void take(std::span<std::byte> message, std::uint64_t tag);
  void require_open() const;
  /// `request` is what a call of UCX has returned.
  void await(void* request);
  void sleep();
  /// UCX lets go of all buffers.
  void shut_down();

  std::unique_ptr<ucx_worker> worker_;
  /// Drawn at random, and part of the address. A message with any other tag is never read.
  std::uint64_t own_tag_;
  std::uint64_t peer_tag_ = 0;
  std::string address_;
  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t peer_status_ = UCS_OK;
  std::atomic<bool> is_closed_ = false;
};

} // namespace troupe::transport::kv

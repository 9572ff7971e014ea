#pragma once

#include <string>

#include "transport/kv/ucx_worker.hpp"

namespace troupe::transport::kv {

/// A worker's connection to one other. It survives that peer.
class ucx_endpoint {
public:
  /// If the peer has introduced itself, this takes over the endpoint that UCX has made for it. Once
  /// connected, it sends one message. Throws `link_error`.
  ucx_endpoint(ucx_worker& worker, const void* address, unsigned first_kind,
               std::string first_message);
  ucx_endpoint(const ucx_endpoint&) = delete;
  ucx_endpoint& operator=(const ucx_endpoint&) = delete;
  /// Fails what is under way, without waiting for the peer. Not from a callback.
  ~ucx_endpoint();

  [[nodiscard]] ucp_ep_h handle() const { return handle_; }

  /// `ucx-shm`, `ucx-tcp` or `ucx-rdma`: what carries the blocks.
  [[nodiscard]] const std::string& transport() const { return transport_; }

  /// Call it after each of the worker's turns. Anything but `UCS_OK` is final.
  ucs_status_t advance();

private:
  static void on_peer_lost(void* endpoint, ucp_ep_h handle, ucs_status_t status);

  [[nodiscard]] std::string find_transport() const;
  void send_first_message();

  ucx_worker& worker_;
  unsigned first_kind_;
  std::string first_message_;
  ucp_ep_h handle_ = nullptr;
  std::string transport_;
  /// A flush, which ends when the connection stands.
  void* connecting_ = nullptr;
  bool has_spoken_ = false;
  ucs_status_t status_ = UCS_OK;
};

} // namespace troupe::transport::kv

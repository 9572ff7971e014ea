#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "transport/kv/ucx_context.hpp"

namespace troupe::transport::kv {

using link_clock = std::chrono::steady_clock;

/// The port is another socket's.
struct port_taken : link_error {
  using link_error::link_error;
};

/// The sockets and shared memory of one link. No two links share any: a peer that dies halfway
/// through writing to a queue in shared memory blocks that queue for good.
class ucx_worker {
public:
  /// Throws `link_error`.
  explicit ucx_worker(std::shared_ptr<ucx_context> context);
  ucx_worker(const ucx_worker&) = delete;
  ucx_worker& operator=(const ucx_worker&) = delete;
  /// Call `drain` and destroy the endpoints first. It may still run callbacks.
  ~ucx_worker() = default;

  [[nodiscard]] ucp_worker_h handle() const { return handle_.get(); }
  [[nodiscard]] const ucx_context& context() const { return *context_; }

  /// These three throw `link_error`.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string network_address() const;
  void on_message(unsigned kind, ucp_am_recv_callback_t callback, void* argument);

  /// Does all the work that needs nothing of a peer.
  void drain();

  /// Does a bounded amount of work, and runs the callbacks.
  void progress(link_clock::time_point now);
  /// Call it after starting anything outside a callback.
  void wake() { due_ = {}; }

  /// `progress` is wanted at this time, or once the descriptor is readable. That is -1 if it would
  /// say nothing.
  [[nodiscard]] link_clock::time_point due() const { return due_; }
  [[nodiscard]] int descriptor() const { return blocked_since_ ? -1 : descriptor_; }

  /// For how long a peer has left a queue full, or a message half written.
  [[nodiscard]] link_clock::duration blocked_for(link_clock::time_point now) const {
    return now - blocked_since_.value_or(now);
  }

private:
  [[nodiscard]] std::string query_address(std::uint32_t flags) const;

  std::shared_ptr<ucx_context> context_;
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> handle_;
  int descriptor_ = -1;
  link_clock::time_point due_;
  link_clock::time_point last_work_ = link_clock::now();
  std::optional<link_clock::time_point> blocked_since_;
};

} // namespace troupe::transport::kv

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/ports/block_mover.hpp"
#include "transport/kv/host_network.hpp"
#include "transport/kv/ucx_library.hpp"

namespace troupe::transport::kv {

/// UCX's devices, opened with our settings, and the pool as they know it. One with an empty pool is
/// for a channel between ranks.
class ucx_context {
public:
  /// Its workers listen on `port`, so with one it can have only one. Throws `link_error`.
  ucx_context(const host_network& network, std::optional<std::uint16_t> port,
              engine::pool_memory pool);
  ucx_context(const ucx_context&) = delete;
  ucx_context& operator=(const ucx_context&) = delete;
  ~ucx_context();

  [[nodiscard]] ucp_context_h handle() const { return handle_.get(); }
  [[nodiscard]] const engine::pool_memory& pool() const { return pool_; }

  [[nodiscard]] bool is_for_ranks() const { return pool_.block_bytes == 0; }
  /// UCX cannot reach the pool, so blocks go through host memory and the pool's `access`.
  [[nodiscard]] bool is_staged() const { return is_staged_; }

  /// Those that it has opened, by UCX's names.
  [[nodiscard]] std::set<std::string> transports() const;

  /// Whether registering holds the pool's pages. Otherwise it does not even touch them.
  [[nodiscard]] bool has_pinning_device() const;

  /// Does nothing the second time. Throws `link_error`.
  void register_pool();

  /// For sending or receiving a block of the registered pool, or a staged one. The caller adds the
  /// callback.
  [[nodiscard]] ucp_request_param_t block_request(void* user_data) const;

private:
  [[nodiscard]] ucs_memory_type_t memory_type() const;

  engine::pool_memory pool_;
  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> handle_;
  bool is_staged_ = false;
  ucp_mem_h registration_ = nullptr;
};

} // namespace troupe::transport::kv

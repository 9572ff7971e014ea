#pragma once

#include <memory>
#include <optional>

#include "engine/types/kv_transfer.hpp"
#include "transport/kv/ucx_worker.hpp"

namespace troupe::transport::kv {

/// Opens workers for one pool, on the site's devices and within its ports.
class ucx_site {
public:
  ucx_site(engine::transfer_site site, engine::pool_memory pool);

  /// Throws `link_error`, and may be called again after that.
  std::unique_ptr<ucx_worker> open_worker();

  /// Absent until the pool has been registered.
  [[nodiscard]] std::optional<bool> pins_pool() const { return pins_pool_; }

private:
  std::unique_ptr<ucx_worker> open_within_range(const host_network& network);
  std::unique_ptr<ucx_worker> open_in(const std::shared_ptr<ucx_context>& context);

  engine::transfer_site site_;
  engine::pool_memory pool_;
  std::optional<host_network> network_;
  /// Of all workers, if any port will do.
  std::shared_ptr<ucx_context> shared_context_;
  std::optional<bool> pins_pool_;
};

} // namespace troupe::transport::kv

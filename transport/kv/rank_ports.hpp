#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/ports/rank_channel.hpp"
#include "engine/types/kv_transfer.hpp"

namespace troupe::transport::kv {

class ucx_channel;

/// One rank's channels through UCX, before they are connected. Calls throw `engine::peer_error`.
class rank_ports {
public:
  /// Of one link's channels. Whoever has them can join the group.
  using addresses = std::vector<std::string>;

  rank_ports(const engine::transfer_site& site, engine::rank_id self);
  rank_ports(rank_ports&&) noexcept;
  rank_ports& operator=(rank_ports&&) noexcept;
  ~rank_ports();

  /// For each link, as a `rank_group` orders them.
  [[nodiscard]] std::vector<addresses> own() const;

  /// Blocks until the others have called it too.
  [[nodiscard]] engine::rank_group connect(const std::vector<addresses>& theirs) &&;

private:
  engine::rank_id self_;
  /// For each link, that for steps and then that for blocks.
  std::vector<std::unique_ptr<ucx_channel>> channels_;
};

} // namespace troupe::transport::kv

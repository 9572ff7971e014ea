#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/ports/block_mover.hpp"
#include "transport/kv/inbound_link.hpp"
#include "transport/kv/outbound_link.hpp"
#include "transport/kv/ucx_site.hpp"

namespace troupe::transport::kv {

/// A mover's links, for one thread. The first four calls are those of `block_mover`.
class link_table {
public:
  link_table(engine::transfer_site site, engine::pool_memory pool);

  void expect(const engine::kv_peer& sender, engine::transfer_token token,
              std::span<const engine::block_id> blocks);
  void revoke(engine::transfer_token token);
  void send(const engine::kv_peer& receiver, const std::string& address,
            engine::transfer_token token, std::uint32_t first,
            std::span<const engine::block_id> blocks);
  void drop(const engine::kv_peer& peer);

  /// Gives one short turn to each link that wants one.
  void advance();

  /// Sleeps until a link wants a turn or `bell` is readable, and says whether it is.
  bool wait(int bell);

  std::vector<engine::mover_event> take_events();

  /// Absent until UCX has started.
  [[nodiscard]] std::optional<bool> pins_pool() const { return site_.pins_pool(); }

private:
  /// Throws `link_error` unless these are in the pool, and this thread can reach them.
  void reach(std::span<const engine::block_id> blocks) const;
  inbound_link* link_expecting(engine::transfer_token token);
  outbound_link& link_to(const engine::kv_peer& receiver, const link_address& address);
  void remove_ended();

  engine::pool_memory pool_;
  ucx_site site_;
  /// Links add to it as they are destroyed.
  std::vector<engine::mover_event> events_;
  std::map<engine::kv_peer, inbound_link> inbound_;
  /// At most two for a peer: to the address that it gave last, and to the one before.
  std::multimap<engine::kv_peer, outbound_link> outbound_;
  /// The peers whose lane has failed, and when the next may be tried.
  std::map<engine::kv_peer, link_clock::time_point> lane_pauses_;
};

} // namespace troupe::transport::kv

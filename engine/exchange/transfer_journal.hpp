#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/types/kv_transfer.hpp"

namespace troupe::engine {

using transfer_time = std::chrono::steady_clock::time_point;

/// A router that avoids a link learns nothing new of it, so errors and speeds are forgotten.
inline constexpr std::chrono::seconds link_memory{30};

/// What an engine tells routers and operators about its links and its past transfers.
class transfer_journal {
public:
  void opened(const kv_peer& peer);
  /// `moved` has the bytes and the transport, and an error if the link is to blame.
  void closed(transfer_view transfer, const fetch_result& moved, transfer_time now);
  /// From handing `bytes` to the mover until their receipt.
  void timed(const kv_peer& peer, std::uint64_t bytes, transfer_time start, transfer_time now);
  /// Its worker has ended, or cannot be reached.
  void forget(const kv_peer& peer);

  void tick(transfer_time now);
  /// Whether `tick` has anything left to forget.
  [[nodiscard]] bool needs_ticks() const;

  /// Whether a transfer or a link has come or gone since the last call.
  [[nodiscard]] bool take_change() { return std::exchange(has_changed_, false); }
  [[nodiscard]] kv_status status(std::vector<transfer_view> under_way) const;

private:
  struct link {
    kv_link_view view;
    /// The latest, in bytes a second.
    std::deque<double> speeds;
    transfer_time timed_at;
    transfer_time failed_at;
  };

  std::map<kv_peer, link> links_;
  std::deque<transfer_view> ended_;
  bool has_changed_ = false;
};

} // namespace troupe::engine

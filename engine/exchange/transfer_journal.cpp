#include "engine/exchange/transfer_journal.hpp"

#include <algorithm>
#include <cstddef>

namespace troupe::engine {
namespace {

constexpr std::size_t shown_under_way = 32;
constexpr std::size_t shown_ended = 8;

/// The time of anything smaller is mostly that of the letters.
constexpr std::uint64_t least_timed_bytes = std::uint64_t{1} << 20U;
/// The best of so many counts, since dialling and waiting for a core only ever add time.
constexpr std::size_t speeds_kept = 4;

} // namespace

void transfer_journal::opened(const kv_peer& peer) {
  links_[peer].view.peer = peer;
  has_changed_ = true;
}

void transfer_journal::closed(transfer_view transfer, const fetch_result& moved,
                              transfer_time now) {
  if (const auto found = links_.find(transfer.peer); found != links_.end()) {
    kv_link_view& view = found->second.view;
    (transfer.is_inbound ? view.bytes_received : view.bytes_sent) += moved.bytes;
    if (!moved.transport.empty()) {
      view.transport = moved.transport;
    }
    if (moved.error || transfer.state == transfer_state::done) {
      view.error = moved.error;
      found->second.failed_at = now;
    }
  }
  ended_.push_back(std::move(transfer));
  if (ended_.size() > shown_ended) {
    ended_.pop_front();
  }
  has_changed_ = true;
}

void transfer_journal::timed(const kv_peer& peer, std::uint64_t bytes, transfer_time start,
                             transfer_time now) {
  const auto found = links_.find(peer);
  if (found == links_.end() || bytes < least_timed_bytes || now <= start) {
    return;
  }
  link& way = found->second;
  way.speeds.push_back(static_cast<double>(bytes) /
                       std::chrono::duration<double>(now - start).count());
  if (way.speeds.size() > speeds_kept) {
    way.speeds.pop_front();
  }
  way.view.bytes_per_second = std::ranges::max(way.speeds);
  way.timed_at = now;
}

void transfer_journal::forget(const kv_peer& peer) {
  has_changed_ = links_.erase(peer) > 0 || has_changed_;
}

void transfer_journal::tick(transfer_time now) {
  for (auto& [peer, way] : links_) {
    if (now >= way.failed_at + link_memory) {
      way.view.error.reset();
    }
    if (now >= way.timed_at + link_memory) {
      way.view.bytes_per_second.reset();
      way.speeds.clear();
    }
  }
}

bool transfer_journal::needs_ticks() const {
  return std::ranges::any_of(links_, [](const auto& entry) {
    return entry.second.view.error || entry.second.view.bytes_per_second;
  });
}

kv_status transfer_journal::status(std::vector<transfer_view> under_way) const {
  kv_status status{.transfers = std::move(under_way)};
  status.transfers.resize(std::min(status.transfers.size(), shown_under_way));
  status.transfers.insert(status.transfers.end(), ended_.begin(), ended_.end());
  for (const auto& [peer, way] : links_) {
    status.links.push_back(way.view);
  }
  return status;
}

} // namespace troupe::engine

#include "transport/kv/link_table.hpp"

#include <poll.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport::kv {

link_table::link_table(engine::transfer_site site, engine::pool_memory pool)
    : pool_(pool), site_(std::move(site), pool) {}

void link_table::expect(const engine::kv_peer& sender, engine::transfer_token token,
                        std::span<const engine::block_id> blocks) {
  try {
    reach(blocks);
    if (link_expecting(token) != nullptr) {
      throw link_error(fmt::format("transfer {:x} is expected already", token.id));
    }
    auto link = inbound_.find(sender);
    if (link == inbound_.end()) {
      link = inbound_.try_emplace(sender, site_.open_worker(), events_).first;
    }
    link->second.expect(token, blocks);
  } catch (const link_error& error) {
    events_.emplace_back(engine::move_failed{token, error.what()});
  }
}

void link_table::revoke(engine::transfer_token token) {
  if (inbound_link* const link = link_expecting(token)) {
    link->revoke(token);
    remove_ended();
  } else {
    events_.emplace_back(engine::landing_closed{token});
  }
}

void link_table::send(const engine::kv_peer& receiver, const std::string& address,
                      engine::transfer_token token, std::uint32_t first,
                      std::span<const engine::block_id> blocks) {
  try {
    reach(blocks);
    link_to(receiver, decode_link_address(address)).send(token, first, blocks);
  } catch (const link_error& error) {
    events_.emplace_back(engine::move_failed{token, error.what()});
  }
  remove_ended();
}

void link_table::drop(const engine::kv_peer& peer) {
  inbound_.erase(peer);
  outbound_.erase(peer);
}

void link_table::advance() {
  const auto advance_due = [](auto& links) {
    for (auto& [peer, link] : links) {
      if (const auto now = link_clock::now(); link.due() <= now) {
        link.advance(now);
      }
    }
  };
  advance_due(inbound_);
  advance_due(outbound_);
  remove_ended();
}

bool link_table::wait(int bell) {
  std::vector<pollfd> watched{{bell, POLLIN, 0}};
  std::vector<ucx_worker*> workers;
  auto due = link_clock::time_point::max();
  const auto watch = [&](auto& links) {
    for (auto& [peer, link] : links) {
      watched.push_back({link.worker().descriptor(), POLLIN, 0});
      workers.push_back(&link.worker());
      due = std::min(due, link.due());
    }
  };
  watch(inbound_);
  watch(outbound_);

  const std::chrono::nanoseconds pause =
      std::max(due - link_clock::now(), link_clock::duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(pause);
  const timespec timeout{seconds.count(), (pause - seconds).count()};
  ::ppoll(watched.data(), watched.size(), workers.empty() ? nullptr : &timeout, nullptr);

  for (std::size_t index = 0; index < workers.size(); ++index) {
    if (watched[index + 1].revents != 0) {
      workers[index]->wake();
    }
  }
  return watched.front().revents != 0;
}

std::vector<engine::mover_event> link_table::take_events() {
  return std::exchange(events_, {});
}

void link_table::reach(std::span<const engine::block_id> blocks) const {
  for (const engine::block_id block : blocks) {
    if (const auto index = static_cast<std::uint32_t>(block); index >= pool_.blocks) {
      throw link_error(fmt::format("there is no block {} in a pool of {}", index, pool_.blocks));
    }
  }
  if (pool_.access == nullptr) {
    return;
  }
  if (const auto failure = engine::failure_of([this] { pool_.access->prepare(); })) {
    throw link_error(failure->error);
  }
}

inbound_link* link_table::link_expecting(engine::transfer_token token) {
  for (auto& [peer, link] : inbound_) {
    if (link.expects(token)) {
      return &link;
    }
  }
  return nullptr;
}

outbound_link& link_table::link_to(const engine::kv_peer& receiver, const link_address& address) {
  const auto [first, last] = outbound_.equal_range(receiver);
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return entry.second.id() == address.id; });
  for (auto other = first; other != last; ++other) {
    if (found == last && other->second.is_superseded()) {
      other->second.end("the receiver has moved to another address");
    } else if (other != found) {
      other->second.supersede();
    }
  }
  if (found != last) {
    return found->second;
  }
  remove_ended();
  return outbound_
      .emplace(std::piecewise_construct, std::forward_as_tuple(receiver),
               std::forward_as_tuple(site_.open_worker(), address, !lane_pauses_.contains(receiver),
                                     events_))
      ->second;
}

void link_table::remove_ended() {
  constexpr std::chrono::minutes lane_pause{5};
  const link_clock::time_point now = link_clock::now();
  std::erase_if(lane_pauses_, [&](const auto& entry) { return entry.second <= now; });
  for (const auto& [peer, link] : outbound_) {
    if (link.has_lane_failed()) {
      lane_pauses_.try_emplace(peer, now + lane_pause);
    }
  }
  const auto has_ended = [](const auto& entry) { return entry.second.has_ended(); };
  std::erase_if(inbound_, has_ended);
  std::erase_if(outbound_, has_ended);
}

} // namespace troupe::transport::kv

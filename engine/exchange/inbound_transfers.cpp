#include "engine/exchange/inbound_transfers.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace troupe::engine {
namespace {

/// For a landing to close. Its sequence then goes on in other blocks.
constexpr std::chrono::seconds revocation_patience{1};

} // namespace

std::uint32_t inbound_transfers::transfer::first_block() const {
  return static_cast<std::uint32_t>(order.table.published_tokens() / block_tokens);
}

std::uint32_t inbound_transfers::transfer::offered_blocks() const {
  return blocks_between(first_block(), offer.tokens);
}

transfer_view inbound_transfers::transfer::view() const {
  const auto open =
      landed.blocks < offered_blocks() ? transfer_state::moving : transfer_state::waiting;
  return {.id = token.id,
          .is_inbound = true,
          .peer = order.source.peer,
          .purpose = order.source.purpose,
          .state = ended_at ? transfer_state::revoking : open,
          .blocks = blocks_between(first_block(), order.tokens.size()),
          .blocks_moved = landed.blocks,
          .error = failure ? failure->error : std::nullopt};
}

void inbound_transfers::read(const addressed_letter& mail, transfer_time now) {
  transfer* each = find_open(mail.letter.token);
  if (each == nullptr) {
    return;
  }
  each->heard_at = now;
  if (mail.letter.offer) {
    take_offer(*each, *mail.letter.offer, now);
  } else if (mail.letter.abort) {
    end(*each, mail.letter.abort, now);
  }
}

void inbound_transfers::moved(const mover_event& event, transfer_time now) {
  std::visit([&](const auto& details) { on(details, now); }, event);
}

void inbound_transfers::lose(const kv_peer& peer, transfer_time now) {
  for (auto& [token, each] : transfers_) {
    if (!each.ended_at && each.order.source.peer == peer) {
      abort(each, {"the sender has ended, or cannot be reached"}, now);
    }
  }
}

void inbound_transfers::settle(transfer_time now) {
  for (fetch_order& order : terms_.sequences.take_fetches()) {
    start(std::move(order), now);
  }
  for (auto& [token, each] : transfers_) {
    if (!each.ended_at && !terms_.sequences.holds(each.order.id)) {
      abort(each, {}, now);
    } else if (!each.ended_at && terms_.sequences.is_recalled(each.order.id)) {
      abort(each, {"a guaranteed request needed its room", true}, now);
    }
  }
}

void inbound_transfers::tick(transfer_time now) {
  for (auto& [token, each] : transfers_) {
    if (each.ended_at) {
      if (now >= *each.ended_at + revocation_patience && !std::exchange(each.is_abandoned, true)) {
        block_table nothing;
        terms_.sequences.end_fetch(each.order.id, nothing, {},
                                   {.purpose = each.order.source.purpose,
                                    .error = "its blocks could not be closed to the sender"});
      }
    } else if (now >= each.heard_at + transfer_lease) {
      abort(each, {fmt::format("the sender was silent for {} s", transfer_lease.count())}, now);
    } else if (each.landed.blocks < each.offered_blocks() &&
               now >= each.moved_at + transfer_lease) {
      abort(each,
            {fmt::format("no block came for {} s; see that the workers can reach each other's "
                         "transfer_ports",
                         transfer_lease.count())},
            now);
    } else if (const auto patience = each.order.source.patience; now >= each.landed_at + patience) {
      const auto seconds = std::chrono::round<std::chrono::seconds>(patience).count();
      abort(each, {fmt::format("the sender computed no block for {} s", seconds), true}, now);
    } else if (each.has_asked) {
      acknowledge(each);
    }
  }
}

std::vector<transfer_view> inbound_transfers::views() const {
  std::vector<transfer_view> all;
  all.reserve(transfers_.size());
  for (const auto& [token, each] : transfers_) {
    all.push_back(each.view());
  }
  return all;
}

inbound_transfers::transfer* inbound_transfers::find_open(transfer_token token) {
  const auto found = transfers_.find(token);
  return found == transfers_.end() || found->second.ended_at ? nullptr : &found->second;
}

void inbound_transfers::start(fetch_order order, transfer_time now) {
  const transfer_token token{terms_.random(), terms_.random()};
  const transfer& each =
      transfers_.try_emplace(token, transfer{token, std::move(order), now, now, now}).first->second;
  const auto empty = each.order.table.blocks().subspan(each.first_block());
  terms_.journal.opened(each.order.source.peer);
  terms_.mover.expect(each.order.source.peer, token, {empty.begin(), empty.end()});
}

void inbound_transfers::on(const landing_opened& event, transfer_time now) {
  if (transfer* each = find_open(event.token)) {
    const fetch_order& order = each->order;
    terms_.reach(transfer_stage::asking, order.tokens);
    each->has_asked = true;
    each->heard_at = now;
    write(*each, {.ask = kv_ask{terms_.layout, order.source.purpose, order.scope, order.tokens,
                                each->first_block(), order.urgency.priority, event.address,
                                !order.urgency.is_best_effort}});
  }
}

void inbound_transfers::on(const blocks_landed& event, transfer_time now) {
  transfer* each = find_open(event.token);
  if (each == nullptr) {
    return;
  }
  if (each->landed.blocks == 0) {
    terms_.reach(transfer_stage::receiving, each->order.tokens);
  }
  each->landed = {event.blocks, event.transport};
  each->moved_at = now;
  each->landed_at = now;
  if (event.blocks == blocks_between(each->first_block(), each->order.tokens.size())) {
    terms_.reach(transfer_stage::received, each->order.tokens);
  }
  if (event.blocks >= each->offered_blocks()) {
    acknowledge(*each);
  }
}

void inbound_transfers::on(const move_failed& event, transfer_time now) {
  if (transfer* each = find_open(event.token)) {
    abort(*each, {event.error}, now);
  }
}

void inbound_transfers::on(const landing_closed& event, transfer_time now) {
  auto entry = transfers_.extract(event.token);
  if (!entry) {
    return;
  }
  transfer& each = entry.mapped();
  const std::size_t own = each.order.table.published_tokens();
  const std::size_t sealed = std::size_t{each.offer.sealed_blocks} * block_tokens;
  const std::size_t count = std::clamp<std::size_t>(each.offer.tokens, own, own + sealed);
  const std::size_t cached = std::clamp<std::size_t>(each.offer.cached_tokens, own, count);
  transfer_view last = each.view();
  last.state = transfer_state::done;
  if (each.failure) {
    last.state = last.error ? transfer_state::failed : transfer_state::cancelled;
  }
  fetch_result result{each.order.source.purpose, each.landed.blocks * terms_.layout.block_bytes,
                      each.landed.transport, last.error};
  if (each.is_abandoned) {
    terms_.sequences.release(each.order.table);
  } else {
    terms_.sequences.end_fetch(each.order.id, each.order.table, {count, cached}, result);
  }
  if (each.failure && each.failure->is_link_sound) {
    result.error.reset();
  }
  terms_.journal.closed(std::move(last), result, now);
}

void inbound_transfers::take_offer(transfer& each, const kv_offer& offer, transfer_time now) {
  if (offer.tokens > each.order.tokens.size() || offer.sealed_blocks > each.landed.blocks) {
    abort(each, {"the sender has offered blocks that were not asked for"}, now);
    return;
  }
  if (each.landed.blocks >= each.offered_blocks()) {
    each.moved_at = now;
  }
  each.offer = offer;
  if (offer.is_last && offer.sealed_blocks == each.offered_blocks()) {
    terms_.reach(transfer_stage::sealed, each.order.tokens);
    end(each, std::nullopt, now);
  }
}

void inbound_transfers::acknowledge(const transfer& each) {
  write(each, {.receipt = each.landed});
}

void inbound_transfers::abort(transfer& each, kv_abort why, transfer_time now) {
  if (each.has_asked) {
    write(each, {.abort = why});
  }
  end(each, std::move(why), now);
}

void inbound_transfers::end(transfer& each, std::optional<kv_abort> failure, transfer_time now) {
  each.ended_at = now;
  each.failure = std::move(failure);
  terms_.mover.revoke(each.token);
}

void inbound_transfers::write(const transfer& each, kv_letter letter) {
  letter.token = each.token;
  terms_.outbox.push_back({each.order.source.peer, std::move(letter)});
}

} // namespace troupe::engine

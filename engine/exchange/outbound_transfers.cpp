#include "engine/exchange/outbound_transfers.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/core.h>

namespace troupe::engine {
namespace {

std::optional<std::string> find_mismatch(const kv_layout& sender, const kv_layout& receiver) {
  std::optional<std::string> found;
  const auto compare = [&](std::string_view name, const auto& ours, const auto& theirs) {
    if (!found && ours != theirs) {
      found = fmt::format("the sender's {} is {}, but the receiver's is {}", name, ours, theirs);
    }
  };
  compare("transfer version", sender.version, receiver.version);
  compare("numerics id", sender.numerics_id, receiver.numerics_id);
  compare("weights id", sender.weights_id, receiver.weights_id);
  compare("block length in tokens", sender.block_tokens, receiver.block_tokens);
  compare("block size in bytes", sender.block_bytes, receiver.block_bytes);
  return found;
}

} // namespace

std::uint32_t outbound_transfers::transfer::sent_blocks() const {
  return blocks_between(ask.first_block, offer.tokens);
}

transfer_view outbound_transfers::transfer::view() const {
  return {.id = token.id,
          .peer = peer,
          .purpose = ask.purpose,
          .state = is_sending() ? transfer_state::moving : transfer_state::waiting,
          .blocks = blocks_between(ask.first_block, ask.tokens.size()),
          .blocks_moved = offer.sealed_blocks};
}

void outbound_transfers::read(const addressed_letter& mail, transfer_time now) {
  const kv_letter& letter = mail.letter;
  const auto found = transfers_.find(letter.token);
  if (found == transfers_.end()) {
    if (letter.ask) {
      accept(mail, *letter.ask, now);
    }
    return;
  }
  transfer& each = found->second;
  each.heard_at = now;
  if (letter.receipt) {
    take_receipt(each, *letter.receipt, now);
  } else if (letter.abort && letter.abort->error && !letter.abort->is_link_sound) {
    fail_link(each.peer, *letter.abort->error, now);
  } else if (letter.abort) {
    close(each, letter.abort, now);
  }
}

void outbound_transfers::moved(const mover_event& event, transfer_time now) {
  // A refusal can overtake the receiver's letter, which says whether it has failed or cancelled.
  if (const auto* failure = std::get_if<move_failed>(&event);
      failure != nullptr && !failure->is_refusal) {
    if (const auto found = transfers_.find(failure->token); found != transfers_.end()) {
      fail_link(found->second.peer, failure->error, now);
    }
  }
}

void outbound_transfers::lose(const kv_peer& peer, transfer_time now) {
  fail_link(peer, "the receiver has ended, or cannot be reached", now);
}

void outbound_transfers::settle(transfer_time now) {
  for (const transfer_token token : tokens()) {
    if (transfer& each = transfers_.at(token); advance(each, now)) {
      repeat_offer(each, now);
    }
  }
}

void outbound_transfers::tick(transfer_time now) {
  for (const transfer_token token : tokens()) {
    const auto found = transfers_.find(token);
    if (found == transfers_.end()) {
      continue;
    }
    if (transfer& each = found->second; now < each.heard_at + transfer_lease) {
      repeat_offer(each, now);
    } else {
      fail_link(each.peer, fmt::format("the receiver was silent for {} s", transfer_lease.count()),
                now);
    }
  }
}

std::vector<transfer_view> outbound_transfers::views() const {
  std::vector<transfer_view> all;
  all.reserve(transfers_.size());
  for (const auto& [token, each] : transfers_) {
    all.push_back(each.view());
  }
  return all;
}

void outbound_transfers::accept(const addressed_letter& mail, const kv_ask& ask,
                                transfer_time now) {
  const transfer_token token = mail.letter.token;
  transfer& each =
      transfers_.try_emplace(token, transfer{token, mail.peer, ask, now}).first->second;
  terms_.journal.opened(each.peer);
  terms_.reach(transfer_stage::accepting, ask.tokens);
  if (const std::optional<kv_abort> refusal = prepare(each)) {
    write(each, {.abort = refusal});
    close(each, refusal, now);
  }
}

std::optional<kv_abort> outbound_transfers::prepare(transfer& each) {
  if (auto mismatch = find_mismatch(terms_.layout, each.ask.layout)) {
    return kv_abort{std::move(mismatch)};
  }
  scheduler& sequences = terms_.sequences;
  const transfer_purpose purpose = each.ask.purpose;
  const std::size_t cached = sequences.lend(each.loan, each.wanted());
  // A stream that moves finds its own work, which is no cache hit.
  if (purpose == transfer_purpose::prefill || purpose == transfer_purpose::prefix) {
    each.offer.cached_tokens = static_cast<std::uint32_t>(cached);
  }
  // An engine that waits for a peer makes none wait for it, or a ring of full pools would deadlock.
  if (purpose != transfer_purpose::prefill || cached == each.ask.tokens.size() ||
      sequences.awaits_prefill()) {
    return std::nullopt;
  }
  const auto queued =
      sequences.compute_for_peer(each.wanted(), {!each.ask.is_guaranteed, each.ask.priority});
  if (const auto* refusal = std::get_if<std::string>(&queued)) {
    return kv_abort{"the sender cannot compute the prompt: " + *refusal, true};
  }
  each.computation = std::get<sequence_id>(queued);
  return std::nullopt;
}

bool outbound_transfers::advance(transfer& each, transfer_time now) {
  if (each.offer.is_last) {
    return false;
  }
  scheduler& sequences = terms_.sequences;
  each.offer.is_last = !each.computation || !sequences.is_computing(*each.computation);
  const std::size_t tokens = each.offer.is_last ? sequences.lend_all(each.loan, each.wanted())
                                                : sequences.lend(each.loan, each.wanted());
  if (each.offer.is_last && each.computation) {
    sequences.cancel(*std::exchange(each.computation, std::nullopt));
  }
  const std::uint32_t sent = each.sent_blocks();
  if (blocks_between(each.ask.first_block, tokens) <= sent) {
    if (!each.is_sending()) {
      sequences.release(each.loan);
    }
    return each.offer.is_last;
  }
  if (!each.is_sending()) {
    each.sending_since = now;
    each.sealed_before = sent;
  }
  each.offer.tokens = static_cast<std::uint32_t>(tokens);
  const auto fresh = each.loan.blocks().subspan(each.ask.first_block + sent);
  terms_.mover.send(each.peer, each.ask.address, each.token, sent, {fresh.begin(), fresh.end()});
  if (sent == 0) {
    terms_.reach(transfer_stage::sending, each.ask.tokens);
  }
  return true;
}

void outbound_transfers::take_receipt(transfer& each, const kv_receipt& receipt,
                                      transfer_time now) {
  if (receipt.blocks <= each.offer.sealed_blocks || receipt.blocks > each.sent_blocks()) {
    return;
  }
  each.offer.sealed_blocks = receipt.blocks;
  each.transport = receipt.transport;
  if (!each.is_sending()) {
    const std::uint32_t blocks = receipt.blocks - each.sealed_before;
    terms_.journal.timed(each.peer, blocks * terms_.layout.block_bytes, each.sending_since, now);
    terms_.sequences.release(each.loan);
  }
  if (each.is_done()) {
    terms_.reach(transfer_stage::sealing, each.ask.tokens);
  }
  repeat_offer(each, now);
}

void outbound_transfers::repeat_offer(transfer& each, transfer_time now) {
  write(each, {.offer = each.offer});
  if (each.is_done()) {
    close(each, std::nullopt, now);
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's may end with its transfer.
void outbound_transfers::fail_link(kv_peer peer, const std::string& error, transfer_time now) {
  terms_.mover.drop(peer);
  for (const transfer_token token : tokens()) {
    if (transfer& each = transfers_.at(token); each.peer == peer) {
      write(each, {.abort = kv_abort{error}});
      close(each, kv_abort{error}, now);
    }
  }
}

void outbound_transfers::close(transfer& each, const std::optional<kv_abort>& failure,
                               transfer_time now) {
  if (each.computation) {
    terms_.sequences.cancel(*each.computation);
  }
  terms_.sequences.release(each.loan);
  transfer_view last = each.view();
  last.state = transfer_state::done;
  fetch_result moved{.bytes = each.offer.sealed_blocks * terms_.layout.block_bytes,
                     .transport = each.transport};
  if (failure) {
    last.state = failure->error ? transfer_state::failed : transfer_state::cancelled;
    last.error = failure->error;
    moved.error = failure->is_link_sound ? std::nullopt : failure->error;
  }
  terms_.journal.closed(std::move(last), moved, now);
  transfers_.erase(transfer_token(each.token));
}

void outbound_transfers::write(const transfer& each, kv_letter letter) {
  letter.token = each.token;
  terms_.outbox.push_back({each.peer, std::move(letter)});
}

std::vector<transfer_token> outbound_transfers::tokens() const {
  const auto keys = transfers_ | std::views::keys;
  return {keys.begin(), keys.end()};
}

} // namespace troupe::engine

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/exchange/transfer_terms.hpp"

namespace troupe::engine {

/// The sender's side. A transfer sends blocks as soon as they are full, and holds them until their
/// receipt or the end of its lease. Only a transfer that still holds them seals them.
///
/// Whatever names an unknown transfer is ignored.
class outbound_transfers {
public:
  explicit outbound_transfers(transfer_terms& terms) : terms_(terms) {}

  void read(const addressed_letter& mail, transfer_time now);
  void moved(const mover_event& event, transfer_time now);
  void lose(const kv_peer& peer, transfer_time now);

  /// Sends what the last step has computed.
  void settle(transfer_time now);
  void tick(transfer_time now);

  [[nodiscard]] std::size_t size() const { return transfers_.size(); }
  [[nodiscard]] std::vector<transfer_view> views() const;

private:
  struct transfer {
    transfer_token token;
    kv_peer peer;
    kv_ask ask;
    /// Of the receiver's latest letter.
    transfer_time heard_at;
    /// Empty while nothing is under way, so that a prompt in the queue pins no block.
    block_table loan{block_owner::outbound_transfer};
    /// The sequence that computes the rest.
    std::optional<sequence_id> computation;
    kv_offer offer;
    std::string transport;
    /// Since when blocks have been under way, and how many were sealed then.
    transfer_time sending_since;
    std::uint32_t sealed_before = 0;

    [[nodiscard]] prefix wanted() const { return {ask.scope, ask.tokens}; }
    [[nodiscard]] std::uint32_t sent_blocks() const;
    [[nodiscard]] bool is_sending() const { return offer.sealed_blocks < sent_blocks(); }
    [[nodiscard]] bool is_done() const { return offer.is_last && !is_sending(); }
    [[nodiscard]] transfer_view view() const;
  };

  void accept(const addressed_letter& mail, const kv_ask& ask, transfer_time now);
  /// Returns why it cannot be served.
  std::optional<kv_abort> prepare(transfer& each);
  /// Returns whether the offer has changed.
  bool advance(transfer& each, transfer_time now);
  void take_receipt(transfer& each, const kv_receipt& receipt, transfer_time now);
  /// It is then gone, if that was its last.
  void repeat_offer(transfer& each, transfer_time now);
  /// Ends all transfers to the peer, and the link to it.
  void fail_link(kv_peer peer, const std::string& error, transfer_time now);
  /// The one way out.
  void close(transfer& each, const std::optional<kv_abort>& failure, transfer_time now);
  void write(const transfer& each, kv_letter letter);
  /// For loops in which transfers end.
  [[nodiscard]] std::vector<transfer_token> tokens() const;

  transfer_terms& terms_;
  std::map<transfer_token, transfer> transfers_;
};

} // namespace troupe::engine

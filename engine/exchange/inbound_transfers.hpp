#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/exchange/transfer_terms.hpp"

namespace troupe::engine {

/// The receiver's side. A transfer is the only owner of the blocks that it is to fill, and gives
/// them up only once the mover has closed its landing. So no late write can reach a reused block.
/// Of what has landed it trusts only what the sender has sealed.
///
/// Whatever names an unknown transfer is ignored.
class inbound_transfers {
public:
  explicit inbound_transfers(transfer_terms& terms) : terms_(terms) {}

  void read(const addressed_letter& mail, transfer_time now);
  void moved(const mover_event& event, transfer_time now);
  void lose(const kv_peer& peer, transfer_time now);

  /// Starts the transfers of admitted sequences, and ends those of cancelled ones.
  void settle(transfer_time now);
  void tick(transfer_time now);

  [[nodiscard]] std::size_t size() const { return transfers_.size(); }
  [[nodiscard]] std::vector<transfer_view> views() const;

private:
  struct transfer {
    transfer_token token;
    fetch_order order;
    /// Of the sender's latest letter.
    transfer_time heard_at;
    /// Since when it has waited for the next block that has been offered, and for any.
    transfer_time moved_at;
    transfer_time landed_at;
    kv_offer offer;
    kv_receipt landed;
    bool has_asked = false;
    /// Present once its landing is being revoked.
    std::optional<transfer_time> ended_at;
    /// Present if it has ended early.
    std::optional<kv_abort> failure;
    /// Its sequence has gone on without it.
    bool is_abandoned = false;

    [[nodiscard]] std::uint32_t first_block() const;
    [[nodiscard]] std::uint32_t offered_blocks() const;
    [[nodiscard]] transfer_view view() const;
  };

  /// Null if it is unknown or has ended.
  transfer* find_open(transfer_token token);
  void start(fetch_order order, transfer_time now);
  void on(const landing_opened& event, transfer_time now);
  void on(const blocks_landed& event, transfer_time now);
  void on(const move_failed& event, transfer_time now);
  void on(const landing_closed& event, transfer_time now);
  void take_offer(transfer& each, const kv_offer& offer, transfer_time now);
  void acknowledge(const transfer& each);
  /// Tells the sender, and ends.
  void abort(transfer& each, kv_abort why, transfer_time now);
  void end(transfer& each, std::optional<kv_abort> failure, transfer_time now);
  void write(const transfer& each, kv_letter letter);

  transfer_terms& terms_;
  std::map<transfer_token, transfer> transfers_;
};

} // namespace troupe::engine

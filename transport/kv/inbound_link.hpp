#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/ports/block_mover.hpp"
#include "transport/kv/lane_end.hpp"
#include "transport/kv/link_protocol.hpp"
#include "transport/kv/staging.hpp"
#include "transport/kv/ucx_endpoint.hpp"

namespace troupe::transport::kv {

/// Takes the blocks of one sending peer. Only its worker writes to the pool, so nothing lands once
/// that is gone.
class inbound_link {
public:
  /// Adds what happens to `events`. Throws `link_error`.
  inbound_link(std::unique_ptr<ucx_worker> worker, std::vector<engine::mover_event>& events);
  inbound_link(const inbound_link&) = delete;
  inbound_link& operator=(const inbound_link&) = delete;
  /// Fails the transfers that are incomplete, and closes those that were revoked.
  ~inbound_link();

  [[nodiscard]] ucx_worker& worker() { return *worker_; }
  [[nodiscard]] bool expects(engine::transfer_token token) const {
    return landings_.contains(token);
  }

  void expect(engine::transfer_token token, std::span<const engine::block_id> blocks);
  /// The token must be expected.
  void revoke(engine::transfer_token token);

  void advance(link_clock::time_point now);
  [[nodiscard]] link_clock::time_point due() const;

  /// The first reason counts. The owner then destroys the link.
  void end(std::string reason);
  [[nodiscard]] bool has_ended() const { return end_reason_.has_value(); }

private:
  struct landing;

  struct slot {
    enum class stage : std::uint8_t { expected, arriving, landed };

    inbound_link* link;
    landing* transfer;
    engine::block_id block;
    stage state = stage::expected;
    /// While it is arriving.
    block_room room;
  };

  struct landing {
    /// UCX points at those that are arriving.
    std::vector<slot> slots;
    std::uint32_t arriving = 0;
    std::uint32_t reported = 0;
    /// Present once revoked: when the blocks that are arriving have had their chance.
    std::optional<link_clock::time_point> cut_off;
  };

  static ucs_status_t on_greeting(void* link, const void* header, std::size_t header_bytes,
                                  void* data, std::size_t bytes, const ucp_am_recv_param_t* facts);
  static ucs_status_t on_block(void* link, const void* header, std::size_t header_bytes, void* data,
                               std::size_t bytes, const ucp_am_recv_param_t* facts);
  static void on_received(void* request, ucs_status_t status, std::size_t bytes, void* target);

  template <unsigned Kind>
  static ucs_status_t on_lane_news(void* link, const void* header, std::size_t header_bytes,
                                   void* data, std::size_t bytes, const ucp_am_recv_param_t* facts);

  slot* slot_for(const block_header& header);
  void receive(slot& target, void* data);
  void settle(slot& target, ucs_status_t status);
  void tend_sender();
  void tend_lane(link_clock::time_point now);
  void report(link_clock::time_point now);

  std::unique_ptr<ucx_worker> worker_;
  std::vector<engine::mover_event>& events_;
  std::uint64_t id_;
  std::string address_;
  std::map<engine::transfer_token, landing> landings_;
  /// The last one to greet. Those before it were the same peer, which has let go of them.
  std::unique_ptr<ucx_endpoint> sender_;
  std::vector<std::unique_ptr<ucx_endpoint>> dismissed_;
  /// Of the last block.
  std::string transport_;
  staging staging_;
  std::optional<std::string> invitation_;
  lane_end lane_;
  /// The blocks in the lane, of which the first may be on its way.
  std::deque<block_header> announced_;
  bool is_receiving_ = false;
  link_clock::time_point last_use_ = link_clock::now();
  std::optional<std::string> end_reason_;
};

} // namespace troupe::transport::kv

#pragma once

#include <deque>
#include <list>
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

/// Sends blocks to one `inbound_link`. Its transfers take turns, block by block.
class outbound_link {
public:
  /// Adds what happens to `events`. Throws `link_error`.
  outbound_link(std::unique_ptr<ucx_worker> worker, const link_address& receiver, bool may_use_lane,
                std::vector<engine::mover_event>& events);
  outbound_link(const outbound_link&) = delete;
  outbound_link& operator=(const outbound_link&) = delete;
  /// Fails the transfers that have blocks left.
  ~outbound_link();

  [[nodiscard]] ucx_worker& worker() { return *worker_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }

  void send(engine::transfer_token token, std::uint32_t first,
            std::span<const engine::block_id> blocks);

  /// The peer has given another address. Unless `send` is called again, this link ends soon.
  void supersede();
  [[nodiscard]] bool is_superseded() const { return is_superseded_; }

  void advance(link_clock::time_point now);
  [[nodiscard]] link_clock::time_point due() const;

  /// The first reason counts. The owner then destroys the link.
  void end(std::string reason);
  [[nodiscard]] bool has_lane_failed() const { return lane_.failure().has_value(); }
  [[nodiscard]] bool has_ended() const { return end_reason_.has_value(); }

private:
  struct parcel {
    block_header header;
    engine::block_id block;
    /// Present once UCX has let go of it.
    std::optional<ucs_status_t> outcome;
    block_room room;
  };

  static ucs_status_t on_welcome(void* link, const void* header, std::size_t header_bytes,
                                 void* data, std::size_t bytes, const ucp_am_recv_param_t* facts);
  static void on_sent(void* request, ucs_status_t status, void* sent);

  void tend_lane(link_clock::time_point now);
  void fill_window();
  void send_by_ucx(parcel& next);
  void tell(unsigned kind, std::string_view words);
  void collect_outcomes(link_clock::time_point now);
  void refuse(const block_header& header);
  [[nodiscard]] bool is_idle() const { return window_.empty() && waiting_.empty(); }
  [[nodiscard]] std::chrono::seconds patience() const;

  std::unique_ptr<ucx_worker> worker_;
  std::vector<engine::mover_event>& events_;
  std::uint64_t id_;
  std::optional<ucx_endpoint> endpoint_;
  bool is_welcome_ = false;
  staging staging_;
  bool is_lane_due_;
  /// What `tell` has given to UCX, emptied once that has let go of it.
  std::list<std::string> told_;
  lane_end lane_;
  /// Null, or in `window_`.
  parcel* in_lane_ = nullptr;
  /// A queue for each transfer, none empty.
  std::list<std::deque<parcel>> waiting_;
  /// UCX points at these.
  std::list<parcel> window_;
  /// So that the refusals of a whole window are reported once.
  std::optional<engine::transfer_token> last_refused_;
  link_clock::time_point last_movement_ = link_clock::now();
  bool is_superseded_ = false;
  std::optional<std::string> end_reason_;
};

} // namespace troupe::transport::kv

#include "transport/kv/ucx_channel.hpp"

#include <poll.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "transport/kv/link_protocol.hpp"

namespace troupe::transport::kv {
namespace {

/// Waking takes some 50 microseconds, twice in each layer.
constexpr std::chrono::microseconds spin_time{500};
/// Bounds how late it notices that it has been closed.
constexpr std::chrono::milliseconds longest_sleep{500};

ucp_request_param_t in_host_memory() {
  ucp_request_param_t request{};
  request.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  request.memory_type = UCS_MEMORY_TYPE_HOST;
  return request;
}

} // namespace

ucx_channel::ucx_channel(std::unique_ptr<ucx_worker> worker)
    : worker_(std::move(worker)),
      own_tag_(random_link_id()),
      address_(encode(
          {own_tag_, this_neighbourhood(), worker_->address(), worker_->network_address()})) {}

ucx_channel::~ucx_channel() {
  shut_down();
}

void ucx_channel::connect(const std::string& peer, bool speaks_first) {
  try {
    const link_address theirs = decode_link_address(peer);
    const std::string& way =
        theirs.neighbourhood == this_neighbourhood() ? theirs.near : theirs.far;
    const auto on_loss = [](void* channel, ucp_ep_h /*endpoint*/, ucs_status_t status) {
      static_cast<ucx_channel*>(channel)->peer_status_ = status;
    };
    const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                     .address = reinterpret_cast<const ucp_address_t*>(way.data()),
                                     .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                     .err_handler = {on_loss, this}};
    check(ucx().ep_create(worker_->handle(), &parameters, &endpoint_),
          "cannot reach another rank through UCX");
    peer_tag_ = theirs.id;
  } catch (const link_error& error) {
    throw engine::peer_error(error.what());
  }
  // After these three, neither side needs the other's help to finish connecting.
  std::byte word{};
  for (const bool is_own_turn : {speaks_first, !speaks_first, speaks_first}) {
    if (is_own_turn) {
      send({&word, 1});
    } else {
      receive({&word, 1});
    }
  }
}

// TCP may keep a part of a message that counts as sent, until this worker's next turn. So a sender
// stays until it has a receipt. A flush would not do: it can wait for a turn that the receiver only
// takes after it has heard from the sender on another channel.
void ucx_channel::send(std::span<const std::byte> message) {
  put(message, peer_tag_);
  take({}, ~own_tag_);
}

void ucx_channel::receive(std::span<std::byte> message) {
  take(message, own_tag_);
  put({}, ~peer_tag_);
}

void ucx_channel::put(std::span<const std::byte> message, std::uint64_t tag) {
  require_open();
  const ucp_request_param_t request = in_host_memory();
  await(ucx().tag_send_nbx(endpoint_, message.data(), message.size(), tag, &request));
}

void ucx_channel::take(std::span<std::byte> message, std::uint64_t tag) {
  require_open();
  const ucp_request_param_t request = in_host_memory();
  await(ucx().tag_recv_nbx(worker_->handle(), message.data(), message.size(), tag, ~ucp_tag_t{0},
                           &request));
}

void ucx_channel::require_open() const {
  if (is_closed_) {
    throw engine::peer_error("the way to another rank has been closed");
  }
}

void ucx_channel::await(void* request) {
  ucs_status_t status = UCS_PTR_STATUS(request);
  if (UCS_PTR_IS_PTR(request)) {
    const link_clock::time_point spins_until = link_clock::now() + spin_time;
    while ((status = ucx().request_check_status(request)) == UCS_INPROGRESS) {
      if (is_closed_ || peer_status_ != UCS_OK) {
        status = is_closed_ ? UCS_ERR_CANCELED : peer_status_;
        ucx().request_cancel(worker_->handle(), request);
        break;
      }
      if (ucx().worker_progress(worker_->handle()) != 0) {
        continue;
      }
      if (link_clock::now() < spins_until) {
        std::this_thread::yield();
      } else {
        sleep();
      }
    }
    ucx().request_free(request);
  }
  if (status != UCS_OK) {
    const std::string reason = explain(status);
    shut_down();
    throw engine::peer_error("the way to another rank has failed: " + reason);
  }
}

void ucx_channel::sleep() {
  const link_clock::time_point now = link_clock::now();
  worker_->progress(now);
  const std::chrono::nanoseconds pause =
      std::min<link_clock::duration>(worker_->due() - now, longest_sleep);
  const timespec timeout{0, pause.count()};
  pollfd events{worker_->descriptor(), POLLIN, 0};
  ::ppoll(&events, 1, &timeout, nullptr);
}

void ucx_channel::shut_down() {
  is_closed_ = true;
  if (endpoint_ != nullptr) {
    ucp_request_param_t request{};
    request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    request.flags = UCP_EP_CLOSE_FLAG_FORCE;
    if (void* closing = ucx().ep_close_nbx(std::exchange(endpoint_, nullptr), &request);
        UCS_PTR_IS_PTR(closing)) {
      ucx().request_free(closing);
    }
    worker_->drain();
  }
  worker_.reset();
}

} // namespace troupe::transport::kv

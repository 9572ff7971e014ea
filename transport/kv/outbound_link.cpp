#include "transport/kv/outbound_link.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport::kv {
namespace {

/// Few enough bytes for a revoked transfer to finish them soon, and few enough messages never to
/// fill a queue in shared memory, which UCX can wait for only by spinning.
std::size_t window_blocks(std::size_t block_bytes) {
  constexpr std::size_t window_bytes = 24 << 20;
  return std::clamp<std::size_t>(window_bytes / block_bytes, 2, 24);
}

} // namespace

outbound_link::outbound_link(std::unique_ptr<ucx_worker> worker, const link_address& receiver,
                             std::vector<engine::mover_event>& events)
    : worker_(std::move(worker)), events_(events), id_(receiver.id) {
  const bool is_near = receiver.neighbourhood == this_neighbourhood();
  worker_->on_message(welcome_message, on_welcome, this);
  endpoint_.emplace(
      *worker_, (is_near ? receiver.near : receiver.far).data(), greeting_message,
      link_id_bytes(id_) + (is_near ? worker_->address() : worker_->network_address()));
}

outbound_link::~outbound_link() {
  end("the link to the receiver was closed");
  std::set<engine::transfer_token> unfinished;
  for (const parcel& sent : window_) {
    unfinished.insert(sent.header.token);
  }
  for (const std::deque<parcel>& queue : waiting_) {
    unfinished.insert(queue.front().header.token);
  }
  endpoint_.reset();
  worker_->drain();
  worker_.reset();
  for (const engine::transfer_token token : unfinished) {
    events_.emplace_back(engine::move_failed{token, *end_reason_});
  }
}

void outbound_link::send(engine::transfer_token token, std::uint32_t first,
                         std::span<const engine::block_id> blocks) {
  is_superseded_ = false;
  last_refused_.reset();
  if (is_idle()) {
    last_movement_ = link_clock::now();
  }
  auto queue = std::ranges::find(waiting_, token,
                                 [](const auto& parcels) { return parcels.front().header.token; });
  std::uint64_t index = first;
  for (const engine::block_id block : blocks) {
    if (queue == waiting_.end()) {
      queue = waiting_.emplace(queue);
    }
    queue->push_back({{token, index++}, block});
  }
  fill_window();
}

void outbound_link::supersede() {
  is_superseded_ = true;
}

void outbound_link::advance(link_clock::time_point now) {
  worker_->progress(now);
  if (const ucs_status_t status = endpoint_->advance(); status != UCS_OK) {
    end("lost the receiver: " + explain(status));
  }
  collect_outcomes(now);
  fill_window();
  if (now >= last_movement_ + patience()) {
    end(fmt::format("the receiver has taken no block for {} s", patience().count()));
  }
}

link_clock::time_point outbound_link::due() const {
  return std::min(worker_->due(), last_movement_ + patience());
}

void outbound_link::end(std::string reason) {
  if (!end_reason_) {
    end_reason_ = std::move(reason);
  }
}

ucs_status_t outbound_link::on_welcome(void* link, const void* /*header*/,
                                       std::size_t /*header_bytes*/, void* /*data*/,
                                       std::size_t /*bytes*/,
                                       const ucp_am_recv_param_t* /*facts*/) {
  static_cast<outbound_link*>(link)->is_welcome_ = true;
  return UCS_OK;
}

void outbound_link::on_sent(void* request, ucs_status_t status, void* sent) {
  static_cast<parcel*>(sent)->outcome = status;
  ucx().request_free(request);
}

void outbound_link::fill_window() {
  const engine::pool_memory& pool = worker_->context().pool();
  while (is_welcome_ && !has_ended() && !waiting_.empty() &&
         window_.size() < window_blocks(pool.block_bytes)) {
    parcel& next = window_.emplace_back(waiting_.front().front());
    waiting_.front().pop_front();
    if (waiting_.front().empty()) {
      waiting_.pop_front();
    } else {
      waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
    }

    ucp_request_param_t request = worker_->context().block_request(&next);
    request.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    request.flags = UCP_AM_SEND_FLAG_RNDV | UCP_AM_SEND_FLAG_REPLY;
    request.cb.send = on_sent;
    const std::byte* start = pool.start + static_cast<std::size_t>(next.block) * pool.block_bytes;
    void* const started = ucx().am_send_nbx(endpoint_->handle(), block_message, &next.header,
                                            sizeof next.header, start, pool.block_bytes, &request);
    if (!UCS_PTR_IS_PTR(started)) {
      next.outcome = UCS_PTR_STATUS(started);
    }
    worker_->wake();
  }
}

void outbound_link::collect_outcomes(link_clock::time_point now) {
  for (auto next = window_.begin(); next != window_.end();) {
    const auto sent = next++;
    if (!sent->outcome) {
      continue;
    }
    if (sent->outcome == UCS_ERR_REJECTED) {
      refuse(sent->header);
    } else if (sent->outcome != UCS_OK) {
      end("lost the receiver: " + explain(*sent->outcome));
      return;
    }
    last_movement_ = now;
    window_.erase(sent);
  }
}

void outbound_link::refuse(const block_header& header) {
  waiting_.remove_if([&](const auto& queue) { return queue.front().header.token == header.token; });
  if (std::exchange(last_refused_, header.token) != header.token) {
    events_.emplace_back(engine::move_failed{
        header.token,
        fmt::format("the receiver refused block {}, of {} bytes: it has ended the transfer, or "
                    "expects no such block",
                    header.index, worker_->context().pool().block_bytes),
        true});
  }
}

std::chrono::seconds outbound_link::patience() const {
  // Not at once: a late `send` to an old address also supersedes the link to the new one.
  if (is_superseded_) {
    return std::chrono::seconds(2);
  }
  return std::chrono::seconds(is_idle() ? 300 : 30);
}

} // namespace troupe::transport::kv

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
                             bool may_use_lane, std::vector<engine::mover_event>& events)
    : worker_(std::move(worker)),
      events_(events),
      id_(receiver.id),
      staging_(worker_->context()),
      is_lane_due_(may_use_lane && prefers_lane(worker_->context(), receiver)) {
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
  tend_lane(now);
  collect_outcomes(now);
  fill_window();
  if (now >= last_movement_ + patience()) {
    end(fmt::format("the receiver has taken no block for {} s", patience().count()));
  }
}

link_clock::time_point outbound_link::due() const {
  return std::min({worker_->due(), lane_.due(), last_movement_ + patience()});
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

void outbound_link::tend_lane(link_clock::time_point now) {
  if (is_welcome_ && !has_ended() && std::exchange(is_lane_due_, false)) {
    if (const auto invitation = lane_.open(*worker_->context().pool().access)) {
      tell(lane_message, *invitation);
    }
  }
  lane_.advance(now);
  if (const std::optional<std::string>& failure = lane_.failure(); failure && in_lane_ != nullptr) {
    end(*failure);
  } else if (in_lane_ != nullptr && lane_.is_free()) {
    std::exchange(in_lane_, nullptr)->outcome = UCS_OK;
  }
}

void outbound_link::fill_window() {
  const engine::pool_memory& pool = worker_->context().pool();
  while (is_welcome_ && !has_ended() && !waiting_.empty() &&
         window_.size() < window_blocks(pool.block_bytes) && in_lane_ == nullptr) {
    parcel& next = window_.emplace_back(std::move(waiting_.front().front()));
    waiting_.front().pop_front();
    if (waiting_.front().empty()) {
      waiting_.pop_front();
    } else {
      waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
    }
    if (lane_.is_open()) {
      in_lane_ = &next;
      tell(lane_block_message, {reinterpret_cast<const char*>(&next.header), sizeof next.header});
      lane_.send(next.block);
    } else {
      send_by_ucx(next);
    }
    worker_->wake();
  }
}

void outbound_link::tell(unsigned kind, std::string_view words) {
  told_.remove(std::string());
  std::string& bytes = told_.emplace_back(link_id_bytes(id_).append(words));
  ucp_request_param_t request{};
  request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE |
                         UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  request.user_data = &bytes;
  request.cb.send = [](void* sent, ucs_status_t /*status*/, void* text) {
    static_cast<std::string*>(text)->clear();
    ucx().request_free(sent);
  };
  request.memory_type = UCS_MEMORY_TYPE_HOST;
  request.flags = UCP_AM_SEND_FLAG_EAGER;
  void* const started = ucx().am_send_nbx(endpoint_->handle(), kind, nullptr, 0, bytes.data(),
                                          bytes.size(), &request);
  if (UCS_PTR_IS_ERR(started)) {
    end("lost the receiver: " + explain(UCS_PTR_STATUS(started)));
  } else if (started == nullptr) {
    bytes.clear();
  }
  worker_->wake();
}

void outbound_link::send_by_ucx(parcel& next) {
  try {
    next.room = staging_.for_sending(next.block);
  } catch (const std::runtime_error& error) {
    end(fmt::format("cannot read a block: {}", error.what()));
    return;
  }
  ucp_request_param_t request = worker_->context().block_request(&next);
  request.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  request.flags = UCP_AM_SEND_FLAG_RNDV | UCP_AM_SEND_FLAG_REPLY;
  request.cb.send = on_sent;
  void* const started =
      ucx().am_send_nbx(endpoint_->handle(), block_message, &next.header, sizeof next.header,
                        next.room.start, worker_->context().pool().block_bytes, &request);
  if (!UCS_PTR_IS_PTR(started)) {
    next.outcome = UCS_PTR_STATUS(started);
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
    staging_.give_back(std::move(sent->room));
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

#include "transport/kv/inbound_link.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::transport::kv {
namespace {

/// A live sender finishes the blocks that it has begun, and the link's other transfers go on.
constexpr std::chrono::milliseconds revocation_grace{250};
constexpr std::chrono::seconds longest_blockage{2};
constexpr std::chrono::minutes longest_disuse{5};

std::string address_of(const ucx_worker& worker, std::uint64_t id) {
  const engine::block_access* pool = worker.context().pool().access;
  return encode({id, this_neighbourhood(), worker.address(), worker.network_address(),
                 pool != nullptr ? pool->lane_end() : "", worker.context().is_staged()});
}

bool is_rendezvous(const ucp_am_recv_param_t& facts) {
  return (facts.recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
}

ucp_ep_h author_of(const ucp_am_recv_param_t& facts) {
  return (facts.recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0 ? facts.reply_ep : nullptr;
}

} // namespace

inbound_link::inbound_link(std::unique_ptr<ucx_worker> worker,
                           std::vector<engine::mover_event>& events)
    : worker_(std::move(worker)),
      events_(events),
      id_(random_link_id()),
      address_(address_of(*worker_, id_)),
      staging_(worker_->context()) {
  worker_->on_message(lane_message, on_lane_news<lane_message>, this);
  worker_->on_message(lane_block_message, on_lane_news<lane_block_message>, this);
  worker_->on_message(greeting_message, on_greeting, this);
  worker_->on_message(block_message, on_block, this);
}

inbound_link::~inbound_link() {
  end("the link to the sender was closed");
  // In this order: UCX would make a new endpoint for a sender that introduced itself in between.
  worker_->drain();
  dismissed_.clear();
  sender_.reset();
  worker_.reset();
  for (const auto& [token, transfer] : landings_) {
    if (transfer.cut_off) {
      events_.emplace_back(engine::landing_closed{token});
    } else if (transfer.reported < transfer.slots.size()) {
      events_.emplace_back(engine::move_failed{token, *end_reason_});
    }
  }
}

void inbound_link::expect(engine::transfer_token token, std::span<const engine::block_id> blocks) {
  landing& transfer = landings_[token];
  for (const engine::block_id block : blocks) {
    transfer.slots.push_back({this, &transfer, block});
  }
  events_.emplace_back(engine::landing_opened{token, address_});
}

void inbound_link::revoke(engine::transfer_token token) {
  last_use_ = link_clock::now();
  landing& transfer = landings_.at(token);
  transfer.cut_off = transfer.cut_off.value_or(last_use_ + revocation_grace);
  report(last_use_);
}

void inbound_link::advance(link_clock::time_point now) {
  worker_->progress(now);
  tend_sender();
  tend_lane(now);
  report(now);
  if (worker_->blocked_for(now) > longest_blockage) {
    end(fmt::format("the sender has stood still in mid-message for {} s",
                    longest_blockage.count()));
  } else if (landings_.empty() && now - last_use_ > longest_disuse) {
    end("the link was not in use");
  }
}

link_clock::time_point inbound_link::due() const {
  link_clock::time_point first = std::min(worker_->due(), lane_.due());
  for (const auto& [token, transfer] : landings_) {
    first = std::min(first, transfer.cut_off.value_or(first));
  }
  return first;
}

void inbound_link::end(std::string reason) {
  if (!end_reason_) {
    end_reason_ = std::move(reason);
  }
}

ucs_status_t inbound_link::on_greeting(void* link, const void* /*header*/,
                                       std::size_t /*header_bytes*/, void* data, std::size_t bytes,
                                       const ucp_am_recv_param_t* facts) {
  auto& self = *static_cast<inbound_link*>(link);
  const std::string id = link_id_bytes(self.id_);
  const std::string_view greeting(static_cast<const char*>(data), bytes);
  if (self.has_ended() || is_rendezvous(*facts) || bytes <= id.size() ||
      !greeting.starts_with(id)) {
    return UCS_OK;
  }
  try {
    auto newcomer =
        std::make_unique<ucx_endpoint>(*self.worker_, &greeting[id.size()], welcome_message, id);
    self.dismissed_.push_back(std::exchange(self.sender_, std::move(newcomer)));
    self.lane_ = {};
    self.announced_.clear();
    self.is_receiving_ = false;
  } catch (const link_error& error) {
    self.end(error.what());
  }
  return UCS_OK;
}

ucs_status_t inbound_link::on_block(void* link, const void* header, std::size_t header_bytes,
                                    void* data, std::size_t bytes,
                                    const ucp_am_recv_param_t* facts) {
  auto& self = *static_cast<inbound_link*>(link);
  if (!is_rendezvous(*facts)) {
    return UCS_OK;
  }
  block_header claim;
  if (self.has_ended() || self.sender_ == nullptr || author_of(*facts) != self.sender_->handle() ||
      header_bytes != sizeof claim) {
    return UCS_ERR_REJECTED;
  }
  std::memcpy(&claim, header, sizeof claim);
  slot* const target = self.slot_for(claim);
  if (target == nullptr || bytes != self.worker_->context().pool().block_bytes) {
    spdlog::debug("refused block {} of transfer {:x}, of {} bytes", claim.index, claim.token.id,
                  bytes);
    return UCS_ERR_REJECTED;
  }
  self.receive(*target, data);
  return UCS_OK;
}

template <unsigned Kind>
ucs_status_t inbound_link::on_lane_news(void* link, const void* /*header*/,
                                        std::size_t /*header_bytes*/, void* data, std::size_t bytes,
                                        const ucp_am_recv_param_t* facts) {
  auto& self = *static_cast<inbound_link*>(link);
  const std::string id = link_id_bytes(self.id_);
  if (is_rendezvous(*facts) || self.worker_->context().pool().access == nullptr) {
    return UCS_OK;
  }
  std::string_view words(static_cast<const char*>(data), bytes);
  if (!words.starts_with(id)) {
    return UCS_OK;
  }
  words.remove_prefix(id.size());
  if (Kind == lane_message) {
    self.invitation_ = words;
  } else if (words.size() == sizeof(block_header)) {
    std::memcpy(&self.announced_.emplace_back(), words.data(), words.size());
  }
  return UCS_OK;
}

void inbound_link::on_received(void* request, ucs_status_t status, std::size_t /*bytes*/,
                               void* target) {
  auto& place = *static_cast<slot*>(target);
  place.link->settle(place, status);
  ucx().request_free(request);
}

inbound_link::slot* inbound_link::slot_for(const block_header& header) {
  const auto found = landings_.find(header.token);
  if (found == landings_.end()) {
    return nullptr;
  }
  landing& transfer = found->second;
  if (transfer.cut_off || header.index >= transfer.slots.size()) {
    return nullptr;
  }
  slot& target = transfer.slots[header.index];
  return target.state == slot::stage::expected ? &target : nullptr;
}

void inbound_link::receive(slot& target, void* data) {
  target.state = slot::stage::arriving;
  ++target.transfer->arriving;
  const engine::pool_memory& pool = worker_->context().pool();
  transport_ = sender_->transport();
  target.room = staging_.for_receiving(target.block);
  ucp_request_param_t request = worker_->context().block_request(&target);
  request.cb.recv_am = on_received;
  void* const started = ucx().am_recv_data_nbx(worker_->handle(), data, target.room.start,
                                               pool.block_bytes, &request);
  if (!UCS_PTR_IS_PTR(started)) {
    settle(target, UCS_PTR_STATUS(started));
  }
}

void inbound_link::settle(slot& target, ucs_status_t status) {
  if (status != UCS_OK) {
    // It counts as arriving until the worker is gone, whatever UCX may still hold of it.
    end("lost the sender in mid-transfer: " + explain(status));
    return;
  }
  try {
    staging_.land(target.block, std::move(target.room));
    target.state = slot::stage::landed;
    --target.transfer->arriving;
  } catch (const std::runtime_error& error) {
    end(fmt::format("cannot write a block: {}", error.what()));
  }
}

// A lane cannot turn a block away, so one that is no longer wanted is received and dropped.
void inbound_link::tend_lane(link_clock::time_point now) {
  if (const auto invitation = std::exchange(invitation_, std::nullopt)) {
    lane_.open(*worker_->context().pool().access, *invitation);
  }
  lane_.advance(now);
  if (lane_.is_free() && std::exchange(is_receiving_, false)) {
    if (slot* const target = slot_for(announced_.front())) {
      lane_.land(target->block);
      target->state = lane_.failure() ? slot::stage::expected : slot::stage::landed;
      transport_ = "nccl";
    }
    announced_.pop_front();
  }
  if (lane_.is_free() && !announced_.empty()) {
    is_receiving_ = true;
    lane_.receive();
  }
  if (const std::optional<std::string>& failure = lane_.failure(); failure && !announced_.empty()) {
    end(*failure);
  }
}

void inbound_link::tend_sender() {
  dismissed_.clear();
  // Blocks that were arriving from a lost sender fail by themselves. Otherwise the link stays, as
  // its open transfers may be waiting for the sender's successor.
  if (sender_ != nullptr && sender_->advance() != UCS_OK) {
    sender_.reset();
  }
}

void inbound_link::report(link_clock::time_point now) {
  for (auto next = landings_.begin(); next != landings_.end();) {
    const auto current = next++;
    auto& [token, transfer] = *current;
    if (!transfer.cut_off) {
      const auto gap =
          std::find_if(transfer.slots.begin() + transfer.reported, transfer.slots.end(),
                       [](const slot& place) { return place.state != slot::stage::landed; });
      if (const std::uint32_t landed = gap - transfer.slots.begin(); landed > transfer.reported) {
        transfer.reported = landed;
        events_.emplace_back(engine::blocks_landed{token, landed, transport_});
      }
    } else if (transfer.arriving == 0) {
      events_.emplace_back(engine::landing_closed{token});
      landings_.erase(current);
    } else if (now >= *transfer.cut_off) {
      end("the link was cut to stop the blocks of another transfer from the same sender");
    }
  }
}

} // namespace troupe::transport::kv

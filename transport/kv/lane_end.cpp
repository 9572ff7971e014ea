#include "transport/kv/lane_end.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include <spdlog/spdlog.h>

namespace troupe::transport::kv {

bool prefers_lane(const ucx_context& sender, const link_address& receiver) {
  const engine::block_access* pool = sender.pool().access;
  const std::string own_end = pool != nullptr ? pool->lane_end() : "";
  // NCCL refuses two ranks on one GPU.
  if (own_end.empty() || receiver.lane_end.empty() || own_end == receiver.lane_end) {
    return false;
  }
  const char* variable = std::getenv("TROUPE_KV_TRANSPORT");
  const std::string_view wish = variable != nullptr ? variable : "";
  return wish == "nccl" || (wish != "ucx" && (sender.is_staged() || receiver.is_staged));
}

template <class Call>
void lane_end::attempt(const Call& call) {
  try {
    call();
  } catch (const std::runtime_error& error) {
    spdlog::warn("KV blocks go through UCX instead: {}", error.what());
    *this = {};
    failure_ = error.what();
  }
}

std::optional<std::string> lane_end::open(engine::block_access& pool) {
  std::string invitation;
  occupy();
  attempt([&] {
    invitation = pool.invite();
    lane_ = pool.open_lane(invitation, true);
  });
  return failure_ ? std::nullopt : std::optional(invitation);
}

void lane_end::open(engine::block_access& pool, const std::string& invitation) {
  *this = {};
  occupy();
  attempt([&] { lane_ = pool.open_lane(invitation, false); });
}

void lane_end::advance(link_clock::time_point now) {
  if (lane_ == nullptr || is_free_) {
    return;
  }
  attempt([&] {
    is_free_ = lane_->is_free();
    is_open_ = is_open_ || is_free_;
    const std::chrono::microseconds pause(is_open_ ? 20 : 2000);
    due_ = is_free_ ? link_clock::time_point::max() : now + pause;
  });
}

void lane_end::send(engine::block_id block) {
  occupy();
  attempt([&] { lane_->send(block); });
}

void lane_end::receive() {
  occupy();
  attempt([&] { lane_->receive(); });
}

void lane_end::land(engine::block_id block) {
  attempt([&] { lane_->land(block); });
}

void lane_end::occupy() {
  is_free_ = false;
  due_ = {};
}

} // namespace troupe::transport::kv

#include "cluster/routing/kv_outlook.hpp"

#include <algorithm>

#include "cluster/types/dispatch.hpp"

namespace troupe::cluster {
namespace {

/// By then a prompt shows in its replica's load, or has turned out to be cached.
constexpr std::chrono::seconds report_delay{1};

/// What one thread gets through in a prompt, until the replica has been measured.
constexpr double usual_weight_bytes_per_second = 5e10;

} // namespace

void kv_outlook::follow(const replica_view& replica, const node_view& node, time_point now) {
  name_ = as_peer({replica.id, node.name()});
  rack_ = node.status.settings.rack;
  region_ = node.status.settings.region;
  facts_ = replica.facts.value_or(engine::replica_facts{});
  links_ = replica.kv.links;
  if (replica.load != load_ || now >= expected_at_ + report_delay) {
    unreported_tokens_ = 0;
  }
  load_ = replica.load;
}

void kv_outlook::reset() {
  cache_.clear();
  unreported_tokens_ = 0;
}

time_point kv_outlook::expect_work(const prompt_outline& prompt, time_point now) {
  const prompt_standing before = standing(prompt, now);
  const std::uint64_t work = prompt.tokens - before.cached_tokens;
  unreported_tokens_ += work;
  expected_at_ = now;
  const std::chrono::duration<double> wait(static_cast<double>(before.queued_tokens + work) *
                                           before.seconds_per_token);
  return now + std::chrono::ceil<duration>(wait);
}

void kv_outlook::expect_blocks(const prompt_outline& prompt, time_point ready_at) {
  cache_.add(prompt.blocks, facts_.kv_blocks, ready_at);
}

std::uint64_t kv_outlook::cached_tokens(const prompt_outline& prompt) const {
  return cache_.match(prompt.blocks) * engine::block_tokens;
}

prompt_standing kv_outlook::standing(const prompt_outline& prompt, time_point now) const {
  const double guess = static_cast<double>(facts_.weight_bytes) /
                       (usual_weight_bytes_per_second * std::max(facts_.threads, 1U));
  const std::uint32_t measured = load_.nanoseconds_per_prompt_token;
  return {.cached_tokens = cached_tokens(prompt),
          .ready_tokens = cache_.match(prompt.blocks, now) * engine::block_tokens,
          .queued_tokens = load_.prompt_tokens + unreported_tokens_,
          .seconds_per_token = measured > 0 ? measured * 1e-9 : guess,
          .is_timed = measured > 0,
          .streams = load_.running};
}

std::optional<transfer_way> kv_outlook::way_to(const kv_outlook& receiver) const {
  const engine::replica_facts& theirs = receiver.facts_;
  const engine::kv_link_view* out = find_link(receiver.name_);
  const engine::kv_link_view* back = receiver.find_link(name_);
  if (this == &receiver || facts_.numerics_id != theirs.numerics_id ||
      facts_.weights_id != theirs.weights_id || (out != nullptr && out->error) ||
      (back != nullptr && back->error)) {
    return std::nullopt;
  }
  transfer_way way{
      .distance = proximity::elsewhere,
      .bytes_per_token = static_cast<double>(facts_.kv_block_bytes) / engine::block_tokens,
      .bytes_per_second = out != nullptr ? out->bytes_per_second : std::nullopt};
  if (name_.node == receiver.name_.node) {
    way.distance = proximity::node;
  } else if (!rack_.empty() && rack_ == receiver.rack_ && region_ == receiver.region_) {
    way.distance = proximity::rack;
  }
  return way;
}

const engine::kv_link_view* kv_outlook::find_link(const engine::kv_peer& peer) const {
  const auto found = std::ranges::find(links_, peer, &engine::kv_link_view::peer);
  return found == links_.end() ? nullptr : &*found;
}

} // namespace troupe::cluster

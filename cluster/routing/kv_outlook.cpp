#include "cluster/routing/kv_outlook.hpp"

#include <algorithm>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/seconds.hpp"
#include "cluster/types/dispatch.hpp"

namespace troupe::cluster {
namespace {

/// By then a prompt shows in its replica's load, or has turned out to be cached.
constexpr std::chrono::seconds report_delay{1};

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
  const std::uint32_t timed = load_.nanoseconds_per_prompt_token;
  seconds_per_token_ = timed > 0 ? timed * 1e-9 : costs_of(replica).token_seconds;
  is_timed_ = timed > 0 || replica.costs;
}

void kv_outlook::reset() {
  cache_.trim(0);
  unreported_tokens_ = 0;
}

time_point kv_outlook::expect_work(const prompt_outline& prompt, time_point now) {
  const prompt_standing before = standing(match(prompt, now));
  const std::uint64_t work = prompt.tokens - before.cached_tokens;
  unreported_tokens_ += work;
  expected_at_ = now;
  return seconds_after(now, static_cast<double>(before.queued_tokens + work) * seconds_per_token_);
}

void kv_outlook::hold(const prompt_outline& prompt, time_point ready_at) {
  cache_.hold(prompt.blocks, ready_at);
}

prompt_standing kv_outlook::standing(const prefix_match& match) const {
  return {.cached_tokens = match.cached * engine::block_tokens,
          .ready_tokens = match.ready * engine::block_tokens,
          .queued_tokens = load_.prompt_tokens + unreported_tokens_,
          .seconds_per_token = seconds_per_token_,
          .is_timed = is_timed_,
          .streams = load_.running};
}

std::optional<transfer_way> kv_outlook::way_to(const kv_outlook& receiver) const {
  const engine::replica_facts& theirs = receiver.facts_;
  const engine::kv_link_view* out = find_link(receiver.name_);
  const engine::kv_link_view* back = receiver.find_link(name_);
  if (this == &receiver ||
      engine::numerics_of_blocks(facts_.numerics_id) !=
          engine::numerics_of_blocks(theirs.numerics_id) ||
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

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/routing/prefix_index.hpp"
#include "cluster/routing/prompt_costs.hpp"
#include "cluster/routing/route_request.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What one router knows about one replica's cache, its queue of prompts and its links.
class kv_outlook {
public:
  void follow(const replica_view& replica, const node_view& node, time_point now);
  /// It has a new worker.
  void reset();

  /// The replica is to compute `prompt`. Returns when it should have.
  time_point expect_work(const prompt_outline& prompt, time_point now);
  /// It is to have its blocks, and to hold them until `release`. Call this after `expect_work`.
  void hold(const prompt_outline& prompt, time_point ready_at);
  void release(const prompt_outline& prompt) { cache_.release(prompt.blocks); }
  /// Evicts from the guess until this router's prompts have no more than that many blocks.
  void trim(std::size_t blocks) { cache_.trim(blocks); }

  [[nodiscard]] prefix_match match(const prompt_outline& prompt, time_point now) const {
    return cache_.match(prompt.blocks, now);
  }
  [[nodiscard]] std::size_t held_blocks() const { return cache_.held(); }
  [[nodiscard]] std::uint32_t pool_blocks() const { return facts_.kv_blocks; }
  [[nodiscard]] prompt_standing standing(const prefix_match& match) const;
  /// Absent if the two cannot use each other's blocks, or have lately failed to move any.
  [[nodiscard]] std::optional<transfer_way> way_to(const kv_outlook& receiver) const;
  [[nodiscard]] const engine::kv_peer& name() const { return name_; }
  [[nodiscard]] const std::string& region() const { return region_; }

private:
  [[nodiscard]] const engine::kv_link_view* find_link(const engine::kv_peer& peer) const;

  engine::kv_peer name_;
  std::string rack_;
  std::string region_;
  engine::replica_facts facts_;
  engine::replica_load load_;
  double seconds_per_token_ = 0;
  bool is_timed_ = false;
  std::vector<engine::kv_link_view> links_;
  prefix_index cache_;
  /// Sent there since its last report, the latest of them at `expected_at_`.
  std::uint64_t unreported_tokens_ = 0;
  time_point expected_at_;
};

} // namespace troupe::cluster

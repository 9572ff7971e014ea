#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "engine/ranks/follower.hpp"
#include "engine/ranks/group_executor.hpp"
#include "transport/kv/rank_ports.hpp"

namespace troupe::test {

/// Shows ThreadSanitizer that a message is sent before it is received, which UCX hides from it.
class ordered_channel final : public engine::rank_channel {
public:
  /// Both ends share `messages`.
  ordered_channel(std::unique_ptr<engine::rank_channel> inner,
                  std::shared_ptr<std::atomic<int>> messages)
      : inner_(std::move(inner)), messages_(std::move(messages)) {}

  void send(std::span<const std::byte> message) override {
    messages_->fetch_add(1, std::memory_order_release);
    inner_->send(message);
  }

  void receive(std::span<std::byte> message) override {
    inner_->receive(message);
    static_cast<void>(messages_->load(std::memory_order_acquire));
  }

  void close() override { inner_->close(); }

private:
  std::unique_ptr<engine::rank_channel> inner_;
  std::shared_ptr<std::atomic<int>> messages_;
};

/// All ranks of a replica in this process, connected through UCX.
struct local_group {
  using loader =
      std::function<std::unique_ptr<engine::executor>(engine::replica_spec, engine::rank_group*)>;

  local_group(engine::replica_spec spec, std::uint32_t count, const loader& load) {
    using transport::kv::rank_ports;
    spec.ranks.resize(count);
    std::vector<rank_ports> ports;
    std::vector<std::vector<rank_ports::addresses>> theirs(count);
    for (std::uint32_t rank = 0; rank < count; ++rank) {
      ports.emplace_back(engine::transfer_site{"127.0.0.1"}, engine::rank_id{rank, count});
      if (rank > 0) {
        theirs[0].push_back(ports[rank].own().front());
        theirs[rank] = {ports[0].own()[rank - 1]};
      }
    }
    // For each follower, those of its steps and of its blocks.
    const auto messages = std::make_shared<std::vector<std::array<std::atomic<int>, 2>>>(count);
    const auto order = [&](auto& channel, std::atomic<int>& counter) {
      channel = std::make_unique<ordered_channel>(
          std::move(channel), std::shared_ptr<std::atomic<int>>(messages, &counter));
    };
    const auto start = [&](std::uint32_t rank) {
      engine::replica_spec own = spec;
      own.own_rank = rank;
      auto group =
          std::make_shared<engine::rank_group>(std::move(ports[rank]).connect(theirs[rank]));
      for (std::uint32_t follower = std::max(rank, 1U); engine::rank_link & link : group->links) {
        auto& [steps, blocks] = messages->at(follower++);
        order(link.steps, steps);
        order(link.blocks, blocks);
      }
      auto share = load(own, group.get());
      if (rank == 0) {
        leader =
            engine::lead_group(std::move(share), group, engine::open_checkpoint(spec.source).shape);
      } else {
        followers[rank - 1] =
            engine::follow_group(std::move(share), group, [](const auto& /*report*/) {});
      }
    };
    followers.resize(count - 1);
    std::vector<std::future<void>> starts;
    starts.reserve(count);
    for (std::uint32_t rank = 0; rank < count; ++rank) {
      starts.push_back(std::async(std::launch::async, start, rank));
    }
    std::ranges::for_each(starts, &std::future<void>::get);
  }

  std::unique_ptr<engine::executor> leader;
  std::vector<std::unique_ptr<engine::replica_engine>> followers;
};

} // namespace troupe::test

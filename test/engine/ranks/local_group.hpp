#pragma once

#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "engine/ranks/follower.hpp"
#include "engine/ranks/group_executor.hpp"
#include "transport/kv/rank_ports.hpp"

namespace troupe::test {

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
    const auto start = [&](std::uint32_t rank) {
      engine::replica_spec own = spec;
      own.own_rank = rank;
      auto group =
          std::make_shared<engine::rank_group>(std::move(ports[rank]).connect(theirs[rank]));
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

// Times `router::route` among many replicas, in a steady state of long chats. Hashing is left out:
// the prompts come with made-up block hashes. Usage: routing_benchmark [REPLICAS]

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <queue>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <fmt/core.h>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/prices.hpp"
#include "cluster/routing/router.hpp"
#include "cluster/sharding/sharder.hpp"
#include "tools/sim/policies/simulated_view.hpp"

namespace troupe::tools::sim {
namespace {

using namespace std::chrono_literals;

// A chat grows from 2,048 to 24,576 tokens, and then a new one takes its place.
constexpr std::size_t system_blocks = 16;
constexpr std::size_t turn_blocks = 16;
constexpr std::size_t most_turns = 23;
constexpr std::size_t chats_per_replica = 16;
constexpr duration time_between_turns = 5s;

// The router hears of an answer in so many parts.
constexpr std::uint32_t answer_parts = 10;
constexpr std::uint32_t part_tokens = 20;
constexpr duration part_time = 300ms;

constexpr duration warm_up = 40s;
constexpr duration measured_time = 20s;

struct scenario {
  std::uint32_t tenants = 1;
  /// Otherwise the key is the start of the prompt, which all of a tenant's chats share.
  bool names_sessions = true;
};

class steady_state {
public:
  steady_state(const fleet_settings& fleet, scenario traffic)
      : traffic_(traffic),
        prices_(cluster::seconds_on(fleet.hardware.costs)),
        view_(simulated_view(fleet)),
        chats_(fleet.replicas * chats_per_replica),
        prefill_ends_(fleet.replicas) {
    sharder_.follow(sites_in(view_), now_);
    for (std::size_t index = 0; index < chats_.size(); ++index) {
      restart(index, random_() % most_turns);
    }
  }

  void run() {
    const duration gap = time_between_turns / std::ssize(chats_);
    time_point next_view = now_;
    for (std::size_t turn = 0; now_ < dawn + warm_up + measured_time; ++turn, now_ += gap) {
      if (now_ >= next_view) {
        next_view += 1s;
        exchange_news();
      }
      while (!parts_.empty() && parts_.top().due <= now_) {
        deliver_part();
      }
      if (const auto deadline = router_.next_deadline(); deadline && *deadline <= now_) {
        perform(router_.expire(now_));
      }
      ask(turn % chats_.size());
    }
    print();
  }

private:
  struct chat {
    std::vector<std::uint64_t> blocks;
    /// Where its last turn ran, and how long that was.
    std::size_t replica = 0;
    std::size_t blocks_there = 0;
  };

  struct answer_part {
    time_point due;
    cluster::attempt_id attempt;
    std::size_t replica = 0;
    std::uint32_t number = 0;
    std::uint32_t blocks = 0;
    std::uint32_t cached_blocks = 0;

    bool operator>(const answer_part& other) const { return due > other.due; }
  };

  void restart(std::size_t index, std::size_t turns) {
    std::mt19937_64 system_prompt(index % traffic_.tenants);
    chat& fresh = chats_[index] = {};
    for (std::size_t block = 0; block < system_blocks + (turns * turn_blocks); ++block) {
      fresh.blocks.push_back(block < system_blocks ? system_prompt() : random_());
    }
  }

  void ask(std::size_t index) {
    if (chats_[index].blocks.size() == system_blocks + (most_turns * turn_blocks)) {
      restart(index, 0);
    }
    std::vector<std::uint64_t>& blocks = chats_[index].blocks;
    std::generate_n(std::back_inserter(blocks), turn_blocks, std::ref(random_));
    const std::uint64_t key = blocks[traffic_.names_sessions ? system_blocks : 0];
    cluster::route_request request{
        .attempt = {cluster::request_id{asked_++}},
        .endpoint = simulated_endpoint,
        .wishes = {.model = simulated_endpoint,
                   .claim = {.tenant = fmt::format("tenant-{}", index % traffic_.tenants),
                             .session = traffic_.names_sessions ? std::to_string(key) : "",
                             .expected_output_tokens = answer_parts * part_tokens}},
        .prompt = {.tokens = blocks.size() * engine::block_tokens, .blocks = blocks},
        .key = cluster::shard_key{key},
        .max_output = 4096};

    const auto start = std::chrono::steady_clock::now();
    const cluster::route_effects effects = router_.route(std::move(request), now_);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

    if (now_ >= dawn + warm_up) {
      microseconds_.push_back(time.count());
      placed_at_once_ +=
          std::ranges::any_of(effects,
                              [](const auto& effect) {
                                return std::holds_alternative<cluster::place_attempt>(effect);
                              })
              ? 1
              : 0;
    }
    perform(effects);
  }

  void perform(const cluster::route_effects& effects) {
    for (const cluster::route_effect& effect : effects) {
      if (const auto* placed = std::get_if<cluster::place_attempt>(&effect)) {
        begin_answer(placed->attempt, placed->target.replica.index);
      }
    }
  }

  void begin_answer(cluster::attempt_id attempt, std::size_t replica) {
    chat& asker = chats_[static_cast<std::size_t>(attempt.request) % chats_.size()];
    const auto blocks = static_cast<std::uint32_t>(asker.blocks.size());
    const auto cached = static_cast<std::uint32_t>(
        std::max(asker.replica == replica ? asker.blocks_there : 0, system_blocks));
    asker.replica = replica;
    asker.blocks_there = blocks;
    if (now_ >= dawn + warm_up) {
      prompt_blocks_ += blocks;
      cached_blocks_ += cached;
    }
    const cluster::token_work work = cluster::prompt_work(
        std::uint64_t{blocks} * engine::block_tokens, std::uint64_t{cached} * engine::block_tokens);
    time_point& due = prefill_ends_[replica];
    due = std::max(due, now_) + std::chrono::ceil<duration>(seconds(prices_.of(work).total()));
    parts_.push({due, attempt, replica, 0, blocks, cached});
    engine::replica_load& load = load_of(replica);
    ++load.running;
    load.kv_blocks_held += blocks;
    load.prompt_tokens += work.uncached_input;
  }

  void deliver_part() {
    answer_part part = parts_.top();
    parts_.pop();
    engine::replica_load& load = load_of(part.replica);
    ++load.steps;
    const bool is_last = part.number + 1 == answer_parts;
    cluster::attempt_progress news{part.attempt, part_tokens, is_last ? 1U : 0U};
    if (part.number == 0) {
      news.cached_tokens = part.cached_blocks * engine::block_tokens;
      load.prompt_tokens -= std::uint64_t{part.blocks - part.cached_blocks} * engine::block_tokens;
    }
    perform(router_.progress({&news, 1}, now_));
    if (is_last) {
      --load.running;
      load.kv_blocks_held -= part.blocks;
      perform(router_.finish(part.attempt, now_));
    } else {
      part.due += part_time;
      ++part.number;
      parts_.push(part);
    }
  }

  void exchange_news() {
    perform(router_.follow(view_, now_));
    for (const cluster::shard_load& load : router_.take_loads(now_)) {
      sharder_.report(load, now_);
    }
    if (sharder_.tick(now_)) {
      router_.adopt(sharder_.plan());
    }
  }

  /// The first node is the ingress.
  engine::replica_load& load_of(std::size_t replica) {
    return view_.nodes[replica + 1].status.replicas.front().load;
  }

  void print() {
    std::ranges::sort(microseconds_);
    const std::size_t count = microseconds_.size();
    fmt::print("{:>7}  {:<8} {:>9} {:>10.1f} {:>7.1f} {:>14.1f}% {:>6.1f}%\n", traffic_.tenants,
               traffic_.names_sessions ? "session" : "prompt", count, microseconds_[count / 2],
               microseconds_[count * 99 / 100], 100 * placed_at_once_ / static_cast<double>(count),
               100 * cached_blocks_ / prompt_blocks_);
  }

  scenario traffic_;
  cluster::price_list prices_;
  cluster::cluster_view view_;
  cluster::router router_;
  cluster::sharder sharder_{{.endpoint = simulated_endpoint}};
  /// Lower seeds give the tenants' system prompts.
  std::mt19937_64 random_{traffic_.tenants};
  std::vector<chat> chats_;
  /// By replica.
  std::vector<time_point> prefill_ends_;
  std::priority_queue<answer_part, std::vector<answer_part>, std::greater<>> parts_;
  time_point now_ = dawn;
  std::uint64_t asked_ = 0;

  std::vector<double> microseconds_;
  double placed_at_once_ = 0;
  double prompt_blocks_ = 0;
  double cached_blocks_ = 0;
};

int run_routing_benchmark(std::string_view replicas) {
  fleet_settings fleet{.hardware = default_profile()};
  fleet.targets = cluster::targets_for({}, fleet.hardware.costs);
  const auto [end, error] = std::from_chars(replicas.begin(), replicas.end(), fleet.replicas);
  if (error != std::errc() || end != replicas.end() || fleet.replicas == 0) {
    static_cast<void>(std::fputs("usage: routing_benchmark [REPLICAS]\n", stderr));
    return 2;
  }
  fmt::print("One routing decision among {} replicas\n", fleet.replicas);
  fmt::print("tenants  key      decisions  median µs  p99 µs  placed at once  cached\n");
  for (const scenario traffic : {scenario{1, true}, scenario{1, false}, scenario{100, true}}) {
    steady_state(fleet, traffic).run();
  }
  return 0;
}

} // namespace
} // namespace troupe::tools::sim

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  return troupe::tools::sim::run_routing_benchmark(argc > 1 ? arguments[1] : "1000");
}

#include "tools/sim/route/replay.hpp"

#include <algorithm>
#include <deque>
#include <queue>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "tools/flags/usage_error.hpp"
#include "tools/sim/fleet/replica.hpp"

namespace troupe::tools::sim {
namespace {

void check_length(seconds length) {
  if (!(length <= longest_replay)) {
    throw usage_error(fmt::format(
        "the replay would last {:.3g} s of virtual time, and the limit is {:.3g}; raise --rate, or "
        "lower --time-scale or --requests",
        length.count(), longest_replay.count()));
  }
}

class replay_loop final : fleet_port {
public:
  replay_loop(const experiment& setup, const replay_plan& plan)
      : traffic_(setup.traffic),
        plan_(plan),
        context_(setup.fleet.hardware.longest_request()),
        model_(traffic_.answering_model()),
        board_(traffic_, setup.fleet, plan.judged, plan.window) {
    for (std::uint32_t index = 0; index < setup.fleet.replicas; ++index) {
      replicas_.emplace_back(setup.fleet.hardware);
    }
    policy_ = setup.make_policy(*this, setup.fleet);
  }

  score run() {
    const score& so_far = board_.so_far();
    while (so_far.unfinished() > 0 && !(plan_.gives_up && so_far.has_failed())) {
      take_next_event();
      while (!refusals_.empty()) {
        auto [index, refusal] = std::move(refusals_.front());
        refusals_.pop_front();
        deliver(index, {std::move(refusal)});
      }
    }
    score result = so_far;
    for (std::size_t index = 0; index < replicas_.size(); ++index) {
      result.replicas[index].busy_seconds = seconds(replicas_[index].busy_time()).count();
      result.replicas[index].preemptions = load(index).preemptions;
    }
    return result;
  }

private:
  static constexpr time_point never = time_point::max();

  /// When a step ends, and whose it is.
  using step_end = std::pair<time_point, std::size_t>;

  void send(std::size_t index, engine::sequence_id id,
            engine::sequence_request&& sequence) override {
    if (auto refusal = replicas_[index].submit(id, std::move(sequence))) {
      refusals_.emplace_back(index, std::move(*refusal));
    }
    begin_step(index);
  }

  void refuse(engine::sequence_id id) override { board_.refuse(id); }

  [[nodiscard]] engine::replica_load load(std::size_t index) const override {
    return replicas_[index].load();
  }

  void take_next_event() {
    const time_point step = steps_.empty() ? never : steps_.top().first;
    const time_point alarm = std::max(policy_->next_wake().value_or(never), now_);
    now_ = std::min({step, alarm, next_arrival_});
    if (now_ == never) {
      throw std::runtime_error(fmt::format("the policy has neither sent nor refused {} requests",
                                           board_.so_far().unfinished()));
    }
    check_length(now_ - dawn);
    if (now_ == step) {
      end_step();
    } else if (now_ == alarm) {
      policy_->wake(now_);
    } else {
      arrive();
    }
  }

  void arrive() {
    const std::uint64_t number = arrivals_++;
    const engine::sequence_id id{number};
    next_arrival_ =
        arrivals_ < plan_.judged + plan_.followers
            ? dawn + std::chrono::round<duration>(traffic_.arrival(arrivals_) * plan_.time_scale)
            : never;
    board_.arrive(id, now_);
    if (traffic_.shape(number).input_tokens >= context_) {
      board_.reject_as_too_long(id);
    } else {
      policy_->arrive(id, traffic_.sequence(number, context_), now_);
    }
  }

  void begin_step(std::size_t index) {
    if (const auto time = replicas_[index].begin_step()) {
      steps_.emplace(now_ + *time, index);
    }
  }

  // An engine does not wait for routers: what they send on hearing of a step misses the next one.
  void end_step() {
    const std::size_t index = steps_.top().second;
    steps_.pop();
    policy_->watch(index, replicas_[index].batch());
    std::vector<engine::sequence_update> updates = replicas_[index].end_step(model_);
    begin_step(index);
    deliver(index, std::move(updates));
  }

  void deliver(std::size_t index, std::vector<engine::sequence_update> updates) {
    for (const engine::sequence_update& update : updates) {
      board_.hear(index, update, now_);
    }
    policy_->hear(index, std::move(updates), now_);
  }

  const workload& traffic_;
  replay_plan plan_;
  std::uint32_t context_;
  model model_;
  scoreboard board_;
  std::deque<replica> replicas_;
  std::unique_ptr<policy> policy_;

  time_point now_ = dawn;
  time_point next_arrival_ = dawn;
  std::uint64_t arrivals_ = 0;
  std::priority_queue<step_end, std::vector<step_end>, std::greater<>> steps_;
  /// By replicas with full queues. The policy hears of them once it has returned.
  std::deque<std::pair<std::size_t, engine::sequence_update>> refusals_;
};

} // namespace

score replay(const experiment& setup, const replay_plan& plan) {
  check_length(setup.traffic.arrival(plan.judged + plan.followers - 1) * plan.time_scale);
  return replay_loop(setup, plan).run();
}

} // namespace troupe::tools::sim

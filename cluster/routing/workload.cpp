#include "cluster/routing/workload.hpp"

#include <algorithm>
#include <utility>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {
namespace {

/// A worker has prompts for the step under way and for the next, so that none is half empty.
constexpr double steps_ahead = 1.25;
/// Longer than news takes from a worker to a router and back.
constexpr double least_seconds_ahead = 0.02;
/// Of the output that is expected of a stream, the part that its slack relies on.
constexpr double trusted_share = 0.25;
/// Steps without prompts may take this much of the target, and leave prompts the rest.
constexpr double most_decode_share = 0.8;
/// A prompt that has taken this many times as long as it should is in trouble.
constexpr double overdue_factor = 2;
/// One that takes this long holds up no other. Only their passing it shows that it is stuck.
constexpr double stuck_factor = 8;
constexpr double least_stuck_seconds = 1;
/// How many times as long best effort takes beside a guaranteed request, beyond its own time.
constexpr double yielding_factor = 4;

std::uint64_t excess(std::uint64_t amount, std::uint64_t limit) {
  return amount - std::min(amount, limit);
}

} // namespace

double holdups::seconds() const {
  return std::max({prompts, room, streams}) + guarantees;
}

void workload::follow(const engine::step_costs& costs, std::uint32_t pool_blocks,
                      double token_target, time_point now) {
  pool_blocks_ = pool_blocks;
  stated_token_target_ = token_target;
  const bool are_costs_new = std::exchange(costs_, costs) != costs;
  if (const double target = planned_token_target(now); are_costs_new || target != token_target_) {
    token_target_ = target;
    recount();
  }
}

// The report was taken at some moment since the last one. Subtracting the most that we had there in
// that time keeps our own finished work from passing for another's.
void workload::follow(const engine::replica_load& reported) {
  if (reported == reported_) {
    return;
  }
  reported_ = reported;
  const std::uint64_t total = std::uint64_t{reported.running} + reported.waiting;
  foreign_sequences_ = excess(total, most_sequences_);
  foreign_blocks_ =
      reported.kv_blocks_held * foreign_sequences_ / std::max<std::uint64_t>(total, 1);
  foreign_prompt_tokens_ =
      foreign_sequences_ > 0 ? excess(reported.prompt_tokens, most_prompt_tokens_) : 0;
  sequences_at_report_ = most_sequences_ = own_.sequences;
  most_prompt_tokens_ = prompt_tokens_;
}

void workload::add(attempt_id attempt, const attempt_demand& demand, time_point now) {
  for (auto& [id, other] : streams_) {
    const double steps_shared = other.demand.max_output - other.made;
    other.seconds +=
        (1 + company_.echo) * std::min(demand.prompt_seconds, steps_shared * full_step_seconds());
  }
  if (demand.prompt_tokens > 0) {
    prompt_queue& queue = queue_of(demand.is_guaranteed);
    if (queue.prompts.empty()) {
      queue.first_began = now;
    }
    queue.prompts.push_back({attempt, demand.prompt_tokens, prompt_wall_seconds(demand)});
    queue.seconds += queue.prompts.back().seconds;
    prompt_tokens_ += demand.prompt_tokens;
  }
  streams_.emplace(attempt, stream{demand});
  recount();
  most_sequences_ = std::max(most_sequences_, own_.sequences);
  most_prompt_tokens_ = std::max(most_prompt_tokens_, prompt_tokens_);
}

void workload::progress(const attempt_progress& news, time_point now) {
  stream& own = streams_.at(news.attempt);
  attempt_demand& demand = own.demand;
  const double made = static_cast<double>(news.tokens) / std::max(demand.sequences, 1U);
  own.made += made;
  own.heard_at = now;
  if (std::exchange(own.has_begun, true)) {
    own.seconds += made * step_seconds();
  } else {
    own.began_at = now;
    own.made_at_first = made;
    end_prompt(news.attempt, demand.is_guaranteed, now);
  }
  if (const std::uint32_t ended = std::min(news.ended_sequences, demand.sequences); ended > 0) {
    demand.private_blocks -= demand.private_blocks * ended / demand.sequences;
    demand.sequences -= ended;
  }
}

void workload::remove(attempt_id attempt, time_point now) {
  const stream gone = streams_.at(attempt);
  streams_.erase(attempt);
  if (!gone.has_begun) {
    end_prompt(attempt, gone.demand.is_guaranteed, now);
  }
  if (const double gaps = gone.made - gone.made_at_first; gaps > 0 && !gone.demand.is_guaranteed) {
    token_margin_.note(seconds_between(gone.began_at, gone.heard_at) > gaps * stated_token_target_,
                       now);
    token_target_ = planned_token_target(now);
  }
}

void workload::recount() {
  own_ = guaranteed_ = {};
  worst_priority_ = std::numeric_limits<std::int32_t>::min();
  for (const auto& [id, each] : streams_) {
    const attempt_demand& demand = each.demand;
    const auto made = static_cast<std::uint64_t>(each.made);
    const auto count = [&](totals& sum) {
      sum.sequences += demand.sequences;
      const std::uint64_t growth = demand.sequences * made / engine::block_tokens;
      sum.private_blocks += demand.private_blocks + growth;
      sum.added_blocks += demand.new_blocks + growth;
      sum.step_share += step_share({demand.sequences, demand.context + made});
      sum.rest += demand.sequences * each.expected_rest();
      sum.longest_rest = std::max(sum.longest_rest, each.expected_rest());
    };
    count(own_);
    if (demand.is_guaranteed) {
      count(guaranteed_);
    }
    worst_priority_ = std::max(worst_priority_, demand.priority);
  }
  const double gain = token_target_ - step_seconds();
  slack_ = std::numeric_limits<double>::infinity();
  for (const auto& [id, each] : streams_) {
    const double rest = each.expected_rest();
    const bool is_sure = each.demand.output >= each.demand.max_output;
    const double trusted = is_sure ? rest : rest * trusted_share;
    const double slack =
        (std::max(each.made - 1, 0.0) * token_target_) - each.seconds + (trusted * gain);
    // Otherwise it ends before any prompt could use its slack up. And the worker itself sees to it
    // that best effort does not slow a guaranteed stream.
    const bool is_at_risk = slack < trusted * full_step_seconds() && rest > 0;
    if (is_at_risk && slack < slack_ && !each.demand.is_guaranteed) {
      slack_ = slack;
      tightest_rest_ = rest;
    }
  }
}

holdups workload::holdups_for(const attempt_demand& demand, std::uint64_t shared_blocks,
                              time_point now) const {
  holdups found{.prompts = queues_.back().seconds_left(now)};
  if (demand.is_guaranteed || demand.priority < worst_priority_) {
    found.room = wait_for_guaranteed_room(demand);
    return found;
  }
  found.prompts += queues_.front().seconds_left(now) +
                   (static_cast<double>(foreign_prompt_tokens_) * costs_.token_seconds);
  found.room = wait_for_room(demand, shared_blocks);
  found.streams = wait_for_streams(demand);
  found.guarantees = std::min(guaranteed_.longest_rest * step_seconds(true),
                              yielding_factor * (found.prompts + demand.prompt_seconds));
  return found;
}

std::optional<time_point> workload::opening_for(const attempt_demand& demand,
                                                std::uint64_t shared_blocks, time_point now) const {
  if (streams_.empty() || demand.priority < worst_priority_) {
    return now;
  }
  // The ingress on a replica's own node hears of room first, and would take it all.
  const bool has_its_share =
      own_.sequences * company_.ingresses >= own_.sequences + foreign_sequences_;
  if (!demand.is_guaranteed && has_its_share &&
      (wait_for_room(demand, shared_blocks) > 0 || wait_for_streams(demand) > 0)) {
    return std::nullopt;
  }
  if (wait_for_guaranteed_room(demand) > 0) {
    return std::nullopt;
  }
  if (demand.prompt_tokens == 0) {
    return now;
  }
  const prompt_queue& queue = queues_.at(demand.is_guaranteed);
  const double ahead =
      std::max(steps_ahead * (full_step_seconds() + step_seconds()), least_seconds_ahead);
  if (queue.seconds_left(now) <= ahead) {
    return now;
  }
  const double first = queue.prompts.front().seconds;
  if (queue.seconds - first > ahead) {
    return std::nullopt;
  }
  const time_point opening = seconds_after(queue.first_began, queue.seconds - ahead + 1e-6);
  const time_point given_up =
      seconds_after(queue.first_began, least_stuck_seconds + (stuck_factor * first));
  return opening > now ? opening : std::max(given_up, now);
}

double workload::prompt_wall_seconds(const attempt_demand& demand) const {
  const double steps = static_cast<double>(demand.prompt_tokens) / costs_.step_tokens;
  return demand.prompt_seconds +
         (steps * (step_seconds(demand.is_guaranteed) - costs_.step_seconds));
}

double workload::step_share(const attempt_demand& demand) const {
  const std::uint64_t context = demand.sequences * demand.context;
  return costs_.seconds({demand.sequences, context, context, demand.sequences}) -
         costs_.step_seconds;
}

double workload::step_seconds(bool is_guaranteed) const {
  if (is_guaranteed) {
    return costs_.step_seconds + guaranteed_.step_share;
  }
  const std::uint64_t context =
      foreign_blocks_ * engine::block_tokens / std::max<std::uint64_t>(foreign_sequences_, 1);
  return costs_.step_seconds + own_.step_share +
         (guessed_foreign_sequences() * step_share({1, context}));
}

double workload::sequences(bool is_guaranteed) const {
  return is_guaranteed ? static_cast<double>(guaranteed_.sequences)
                       : static_cast<double>(own_.sequences) + guessed_foreign_sequences();
}

std::uint64_t workload::free_blocks(std::uint64_t shared_blocks) const {
  return excess(pool_blocks_, shared_blocks + own_.private_blocks + foreign_blocks_);
}

// One that has outlasted the prediction is not therefore about to end. Its first token comes with
// its prompt.
double workload::stream::expected_rest() const {
  const double done = std::max(made, 1.0);
  return std::clamp(std::max(demand.output - done, demand.output / 2.0), 0.0,
                    std::max(demand.max_output - done, 0.0));
}

double workload::prompt_queue::seconds_left(time_point now) const {
  if (prompts.empty()) {
    return 0;
  }
  const double first = prompts.front().seconds;
  const double taken = seconds_between(first_began, now);
  const double overdue = std::max(taken - (overdue_factor * first) - least_seconds_ahead, 0.0);
  return seconds - std::min(taken, first) + (overdue / 2);
}

// A target that no batch can meet would leave the replica one stream at a time.
double workload::planned_token_target(time_point now) const {
  return std::max((1 - token_margin_.share(now)) * stated_token_target_,
                  2 * costs_.seconds({.tokens = 1, .readouts = 1}));
}

void workload::end_prompt(attempt_id attempt, bool is_guaranteed, time_point now) {
  prompt_queue& queue = queue_of(is_guaranteed);
  const auto found = std::ranges::find(queue.prompts, attempt, &queued_prompt::attempt);
  if (found == queue.prompts.end()) {
    return;
  }
  if (found == queue.prompts.begin()) {
    queue.first_began = now;
  }
  prompt_tokens_ -= found->tokens;
  queue.seconds = queue.prompts.size() == 1 ? 0 : queue.seconds - found->seconds;
  queue.prompts.erase(found);
}

double workload::full_step_seconds() const {
  return costs_.seconds({.tokens = costs_.step_tokens});
}

// The others see the same reports and draw the same conclusions, so where we have sent more since
// the last one, they probably have too. Counting that keeps all from rushing to one replica.
double workload::guessed_foreign_sequences() const {
  return static_cast<double>(foreign_sequences_) +
         (company_.echo * static_cast<double>(excess(own_.sequences, sequences_at_report_)));
}

double workload::wait_for_room(const attempt_demand& demand, std::uint64_t shared_blocks) const {
  const double running = sequences();
  const std::uint32_t places = costs_.step_tokens / 2;
  // What can never fit is for the worker to refuse.
  if (running == 0 || demand.new_blocks > pool_blocks_) {
    return 0;
  }
  // The share of the streams that has to end, for each limit. A worker keeps a block for each
  // sequence to grow into.
  const std::uint64_t free = free_blocks(shared_blocks);
  const double for_blocks =
      (static_cast<double>(demand.new_blocks) + running - static_cast<double>(free)) /
      std::max(static_cast<double>(pool_blocks_ - free), 1.0);
  const double for_places = (running + demand.sequences - places) / running;
  const double step = step_seconds();
  const double for_speed = (step + step_share(demand) - (most_decode_share * token_target_)) /
                           std::max(step - costs_.step_seconds, 1e-9);
  const double share = std::max({for_blocks, for_places, for_speed});
  if (share <= 0) {
    return 0;
  }
  const double rest =
      own_.sequences > 0 ? own_.rest / static_cast<double>(own_.sequences) : demand.output;
  return std::clamp(share, 1 / std::max(running, 1.0), 1.0) * std::max(rest, 1.0) * step;
}

// A worker serves guaranteed sequences by arrival, so what cannot preempt its way in stays in the
// line, where another tenant's can overtake it.
double workload::wait_for_guaranteed_room(const attempt_demand& demand) const {
  const std::uint64_t running = guaranteed_.sequences;
  const bool fits = guaranteed_.added_blocks + demand.new_blocks + running <= pool_blocks_ &&
                    running + demand.sequences <= costs_.step_tokens / 2;
  if (!demand.is_guaranteed || running == 0 || fits || demand.new_blocks > pool_blocks_) {
    return 0;
  }
  const double soonest_rest = guaranteed_.rest / static_cast<double>(running * running);
  return std::max(soonest_rest, 1.0) * step_seconds(true);
}

double workload::wait_for_streams(const attempt_demand& demand) const {
  const double lacking = ((1 + company_.echo) * demand.prompt_seconds) - slack_;
  if (lacking <= 0 || demand.prompt_tokens == 0) {
    return 0;
  }
  const double step = step_seconds();
  const double gain = token_target_ - step;
  return step * (gain > 0 ? std::min(lacking / gain, tightest_rest_) : tightest_rest_);
}

} // namespace troupe::cluster

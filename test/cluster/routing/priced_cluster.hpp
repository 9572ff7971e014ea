#pragma once

#include <map>
#include <numeric>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "cluster/cost/prices.hpp"
#include "cluster/routing/router.hpp"

namespace troupe::cluster {

struct asked {
  std::uint64_t tokens = 1000;
  /// Prompts of one text start alike. 0: like no other.
  std::uint64_t text = 0;
  std::uint32_t output = 1;
  std::string tenant;
  double guarantee = 0;
  std::int32_t priority = 0;
  std::optional<shard_key> key;
};

/// One router over replicas that take 1 ms for a token and 10 ms for a step of up to 500, and that
/// cannot send each other blocks. Requests and replicas are numbered from 0 as they come.
struct priced_cluster {
  static constexpr engine::step_costs costs{
      .step_seconds = 0.01, .token_seconds = 0.001, .step_tokens = 500};

  explicit priced_cluster(std::uint32_t replicas, config::target_settings targets = {10, 1}) {
    view.order.emplace().desired.endpoints.push_back(
        {.settings = {.name = "chat", .targets = targets},
         .reference = reference_replica{.costs = costs, .prices = units_on(costs)}});
    for (std::uint32_t index = 0; index < replicas; ++index) {
      const std::string name = fmt::format("n{:04}", index);
      const replica_view replica{
          .id = {"chat", index},
          .node = name,
          .model = "m",
          .state = replica_state::ready,
          .pid = 1,
          .facts = engine::replica_facts{.kv_blocks = 1000, .weights_id = name},
          .costs = costs};
      view.nodes.push_back({{.settings = {.name = name}, .replicas = {replica}}, node_state::up});
    }
    show();
  }

  replica_view& operator[](std::size_t index) { return view.nodes.at(index).status.replicas[0]; }

  static attempt_id attempt(std::uint64_t request) { return {request_id{request}, 1}; }

  route_request outline(const asked& what) {
    const std::uint64_t number = requests++;
    prompt_outline prompt{what.tokens,
                          std::vector<std::uint64_t>(what.tokens / engine::block_tokens)};
    std::iota(prompt.blocks.begin(), prompt.blocks.end(),
              (what.text > 0 ? what.text : number + 1000) << 20U);
    for (std::uint64_t& hash : prompt.blocks) {
      hash *= 0x9e3779b97f4a7c15;
    }
    return {.attempt = attempt(number),
            .endpoint = "chat",
            .wishes = {.model = "m", .claim = {what.tenant, "", what.guarantee, what.output}},
            .prompt = std::move(prompt),
            .key = what.key,
            .max_output = what.output,
            .priority = what.priority};
  }

  // Each of these tells what the router did, as in "3 to 0 | 4 refused".

  std::string route(const asked& what = {}) { return tell(routes.route(outline(what), now)); }
  std::string show() { return tell(routes.follow(view, now)); }
  std::string finish(std::uint64_t request) { return tell(routes.finish(attempt(request), now)); }

  std::string output(std::uint64_t request, std::uint32_t tokens = 1) {
    const attempt_progress news{attempt(request), tokens};
    return tell(routes.progress({&news, 1}, now));
  }

  std::string pass(duration time) {
    now += time;
    return tell(routes.expire(now));
  }

  /// Returns its replica.
  std::uint32_t serve(const asked& what) {
    route(what);
    finish(requests - 1);
    return placed.at(requests - 1).target.replica.index;
  }

  std::string tell(const route_effects& effects) {
    std::vector<std::string> words;
    for (const route_effect& effect : effects) {
      if (const auto* sent = std::get_if<place_attempt>(&effect)) {
        const auto number = static_cast<std::uint64_t>(sent->attempt.request);
        placed[number] = *sent;
        words.push_back(fmt::format("{} to {}", number, sent->target.replica.index));
      } else if (const auto* failure = std::get_if<fail_attempt>(&effect)) {
        const auto number = static_cast<std::uint64_t>(failure->attempt.request);
        failed[number] = *failure;
        words.push_back(fmt::format("{} {}", number, failure->retry_after ? "refused" : "fails"));
      }
    }
    return fmt::to_string(fmt::join(words, " | "));
  }

  router routes;
  cluster_view view;
  time_point now;
  std::uint64_t requests = 0;
  std::map<std::uint64_t, place_attempt> placed;
  std::map<std::uint64_t, fail_attempt> failed;
};

} // namespace troupe::cluster

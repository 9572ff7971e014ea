#include <algorithm>
#include <numeric>

#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "cluster/routing/router.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Replicas that take 1 ms for a token of 16 KB, numbered in the order in which they are added.
struct split_cluster {
  void add(replica_role role, const std::string& node, const std::string& rack = "") {
    const auto index = static_cast<std::uint32_t>(view.nodes.size());
    const replica_view replica{
        .id = {"chat", index},
        .model = "m",
        .role = role,
        .state = replica_state::ready,
        .pid = 1,
        .facts = engine::replica_facts{.kv_blocks = 100, .kv_block_bytes = 1U << 20U},
        .load = {.nanoseconds_per_prompt_token = 1'000'000}};
    view.nodes.push_back(
        {{.settings = {.name = node, .rack = rack}, .replicas = {replica}}, node_state::up});
  }

  replica_view& operator[](std::size_t index) { return view.nodes.at(index).status.replicas[0]; }

  /// Prompts of one `text` start alike.
  std::string route(std::uint64_t tokens, std::uint64_t text, route_wishes wishes = {}) {
    show();
    wishes.model = "m";
    prompt_outline prompt{tokens, std::vector<std::uint64_t>(tokens / engine::block_tokens)};
    std::iota(prompt.blocks.begin(), prompt.blocks.end(), text * 1000);
    latest = {request_id{static_cast<std::uint64_t>(latest.request) + 1}, 1};
    const route_effects effects = routes.route(
        {.attempt = latest, .endpoint = "chat", .wishes = wishes, .prompt = prompt}, now);
    const auto* placed = std::get_if<place_attempt>(&effects.at(0));
    if (placed == nullptr) {
      return "fails";
    }
    source = placed->source;
    std::string replica = to_string(placed->target.replica);
    if (!source) {
      return replica;
    }
    return fmt::format("{}, {} from {}", replica, to_string(source->purpose), source->peer.replica);
  }

  std::string serve(std::uint64_t tokens, std::uint64_t text, const route_wishes& wishes = {}) {
    std::string result = route(tokens, text, wishes);
    routes.finish(latest, now);
    now += 1min;
    return result;
  }

  /// Returns how many moves the router suggests.
  std::ptrdiff_t show() {
    return std::ranges::count_if(routes.follow(view, now), [](const route_effect& effect) {
      return std::holds_alternative<suggest_move>(effect);
    });
  }

  router routes;
  cluster_view view;
  time_point now;
  attempt_id latest;
  std::optional<engine::kv_source> source;
};

struct one_prefill_and_two_decoders : split_cluster {
  one_prefill_and_two_decoders() {
    add(replica_role::prefill, "a");
    add(replica_role::decode, "a");
    add(replica_role::decode, "a");
  }
};

TEST_CASE("long uncached prompts are split, and short or cached ones are not") {
  one_prefill_and_two_decoders rig;
  CHECK(rig.serve(127, 1) == "chat-1");
  CHECK(rig.serve(2000, 2) == "chat-2, prefill from chat-0");
  CHECK(rig.source->least_tokens == 999);
  // The decoder asks only if it lacks much more than the 116 tokens that it is thought to.
  CHECK(rig.serve(2100, 2) == "chat-2, prefill from chat-0");
  CHECK(rig.source->least_tokens == 116 + least_split_tokens);
  CHECK(rig.serve(2500, 2) == "chat-2, prefill from chat-0");
  CHECK(rig.serve(2000, 3, {.is_suspect = true}) == "chat-1");
  rig[2].pid = 2;
  rig[1].load.running = 1;
  CHECK(rig.serve(2500, 2) == "chat-2, prefill from chat-0");
}

TEST_CASE("a queue at the prefill replica is weighed against the decoder's queue and streams") {
  split_cluster rig;
  rig.add(replica_role::prefill, "a");
  rig.add(replica_role::decode, "a");
  rig[0].load.prompt_tokens = 3000;
  CHECK(rig.serve(1000, 1) == "chat-1");
  rig[1].load.running = 4;
  CHECK(rig.serve(1000, 2) == "chat-1, prefill from chat-0");
  rig[1].load = {.prompt_tokens = 2500, .nanoseconds_per_prompt_token = 1'000'000};
  CHECK(rig.serve(1000, 3) == "chat-1, prefill from chat-0");
}

TEST_CASE("a cold prefill replica does not recompute what the decoder has cached") {
  one_prefill_and_two_decoders rig;
  rig.serve(3200, 1);
  rig[0].pid = 2;
  rig.serve(3400, 1);
  CHECK(rig.source->least_tokens == 1700);
}

TEST_CASE("a prefix that is still being computed is not pulled, but waited for") {
  one_prefill_and_two_decoders rig;
  CHECK(rig.route(1000, 1) == "chat-1, prefill from chat-0");
  rig[1].load.running = 50;
  CHECK(rig.route(1050, 1) == "chat-2, prefill from chat-0");
  CHECK(rig.source->least_tokens < 1000);
}

TEST_CASE("an idle prefill replica is tried over a link that has not been measured") {
  split_cluster rig;
  rig.add(replica_role::prefill, "a");
  rig.add(replica_role::decode, "b");
  rig[1].load.nanoseconds_per_prompt_token = 1000;
  CHECK(rig.serve(1000, 1) == "chat-1, prefill from chat-0");
}

TEST_CASE("a burst is spread over the prefill replicas before they have reported it") {
  one_prefill_and_two_decoders rig;
  rig.add(replica_role::prefill, "a");
  CHECK(rig.route(1000, 1) == "chat-1, prefill from chat-0");
  CHECK(rig.route(1000, 2) == "chat-2, prefill from chat-3");
}

TEST_CASE("a pair on one node is preferred, and then one in a rack") {
  split_cluster rig;
  rig.add(replica_role::prefill, "a", "r1");
  rig.add(replica_role::decode, "b", "r2");
  rig.add(replica_role::decode, "c", "r1");
  CHECK(rig.serve(1000, 1) == "chat-2, prefill from chat-0");
  CHECK(rig.serve(1000, 2) == "chat-2, prefill from chat-0");
  rig.add(replica_role::prefill, "b", "r2");
  CHECK(rig.serve(1000, 3) == "chat-1, prefill from chat-3");
  CHECK(rig.serve(1000, 4) == "chat-1, prefill from chat-3");
}

TEST_CASE("no blocks are sent over a link that is slow or failing, or between unlike replicas") {
  split_cluster rig;
  rig.add(replica_role::prefill, "a");
  rig.add(replica_role::decode, "a");
  SECTION("slow") {
    rig[0].kv.links = {{.peer = {"a", "chat-1"}, .bytes_per_second = 1e7}};
  }
  SECTION("failing") {
    rig[1].kv.links = {{.peer = {"a", "chat-0"}, .error = "no block came"}};
  }
  SECTION("other numerics") {
    rig[0].facts->numerics_id = "int8";
  }
  SECTION("other weights") {
    rig[0].facts->weights_id = "newer";
  }
  SECTION("gone") {
    rig[0].state = replica_state::failed;
  }
  CHECK(rig.serve(1000, 1) == "chat-1");
}

TEST_CASE("a less loaded replica pulls a prefix that another has, if that is quicker") {
  split_cluster rig;
  rig.add(replica_role::both, "a");
  rig.add(replica_role::both, "a");
  CHECK(rig.route(1000, 1) == "chat-0");
  CHECK(rig.serve(1100, 1) == "chat-1, prefix from chat-0");
  CHECK(rig.serve(1000, 2, {.joins = replica_id{"chat", 0}}) == "chat-0");
  rig[0].kv.links = {{.peer = {"a", "chat-1"}, .bytes_per_second = 1e7}};
  CHECK(rig.serve(1000, 2) == "chat-1");
}

TEST_CASE("a prefill replica runs requests only while no decoder can, and then gives them back") {
  split_cluster rig;
  rig.add(replica_role::prefill, "a");
  rig.add(replica_role::decode, "a");
  rig[1].state = replica_state::starting;
  CHECK(rig.route(1000, 1) == "chat-0");
  CHECK(rig.show() == 0);
  rig[1].state = replica_state::ready;
  CHECK(rig.show() == 1);
}

TEST_CASE("the streams of a draining replica move only where their blocks can follow") {
  split_cluster rig;
  rig.add(replica_role::both, "a");
  rig.add(replica_role::both, "a");
  const route_wishes precopy{.leaves = replica_location{{"chat", 0}, "a"}};
  CHECK(rig.route(10, 1) == "chat-0");
  rig[0].state = replica_state::draining;
  rig[1].facts->numerics_id = "int8";
  CHECK(rig.show() == 0);
  CHECK(rig.route(0, 0, precopy) == "fails");

  rig[1].facts->numerics_id = "";
  CHECK(rig.show() == 1);
  CHECK(rig.show() == 0);
  CHECK(rig.serve(0, 0, precopy) == "chat-1");
  CHECK(rig.show() == 1);
}

TEST_CASE("a stream in mid-move is not stranded when its new replica drains or fails") {
  split_cluster rig;
  rig.add(replica_role::both, "a");
  rig.add(replica_role::both, "a");
  const route_wishes moving{.is_resumed = true, .joins = replica_id{"chat", 1}};
  rig[0].state = replica_state::draining;
  rig[1].state = replica_state::draining;
  CHECK(rig.serve(0, 0, moving) == "chat-1");
  rig[1].state = replica_state::failed;
  CHECK(rig.serve(0, 0, moving) == "chat-0");
  rig.add(replica_role::both, "a");
  CHECK(rig.serve(0, 0, moving) == "chat-2");
}

} // namespace
} // namespace troupe::cluster

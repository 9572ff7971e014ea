#include <catch2/catch.hpp>

#include "cluster/replicas/replica_set.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Node a runs the prefill replica chat-0. Each step returns the news of a role change, if any.
class prefill_node {
public:
  cluster_view cluster{
      .self = "a",
      .order = node_order{.assignments = {assigned(0, replica_role::prefill)}},
      .nodes = {{{.settings = {"a"}}, node_state::up}, {{.settings = {"b"}}, node_state::up}},
      .sources = {{source_key({"chat", 0, "m"}), {"folder"}}}};

  static assignment assigned(std::uint32_t index, replica_role role, std::string model = "m") {
    return {.replica = {"chat", index}, .settings = {.model = std::move(model)}, .role = role};
  }

  /// Node b runs just this replica.
  std::string peer_runs(const assignment& order, replica_state state, bool has_settled = true) {
    node_status& peer = cluster.nodes[1].status;
    peer.assignments = {order};
    peer.replicas = {{.id = order.replica,
                      .node = "b",
                      .model = order.settings.model,
                      .role = order.role == replica_role::prefill ? replica_role::both : order.role,
                      .state = state,
                      .has_settled = has_settled}};
    return look();
  }

  std::string decoder_is(replica_state state, bool has_settled = true) {
    return peer_runs(assigned(1, replica_role::decode), state, has_settled);
  }

  std::string look() { return news_in(replicas_.follow(cluster, now_)); }
  std::string load() { return news_in(replicas_.apply({"chat", 0}, worker_loaded{}, now_)); }

  /// As the actor does, it ticks only if it has been asked to.
  std::string wait(duration time) {
    now_ += time;
    return wake_at_ <= now_ ? news_in(replicas_.tick(now_)) : "";
  }

  [[nodiscard]] replica_role role() const { return replicas_.views().at(0).role; }
  [[nodiscard]] const std::vector<engine::replica_spec>& launches() const { return launches_; }

private:
  std::string news_in(const replica_effects& effects) {
    std::string text;
    for (const replica_effect& effect : effects) {
      if (const auto* news = std::get_if<event>(&effect); news && news->kind == "role_changed") {
        text += news->message;
      } else if (const auto* wake = std::get_if<await_restart>(&effect)) {
        wake_at_ = wake->when;
      } else if (const auto* launch = std::get_if<launch_worker>(&effect)) {
        launches_.push_back(launch->spec);
      } else if (std::holds_alternative<dismiss_worker>(effect)) {
        text += "dismissed";
      }
    }
    return text;
  }

  replica_set replicas_;
  time_point now_;
  time_point wake_at_ = time_point::max();
  std::vector<engine::replica_spec> launches_;
};

TEST_CASE("a prefill replica decodes while no decoder is ready, with the same worker") {
  prefill_node run;
  CHECK(run.decoder_is(replica_state::ready).empty());
  CHECK(run.load().empty());
  CHECK(
      run.decoder_is(replica_state::failed) ==
      "replica chat-0 decodes too, since no decoder is ready: decoder chat-1 on node b has failed");
  CHECK(run.role() == replica_role::both);
  CHECK(run.decoder_is(replica_state::starting).empty());
  CHECK(run.decoder_is(replica_state::ready) ==
        "replica chat-0 goes back to prefill only: decoder chat-1 on node b is ready");
  CHECK(run.role() == replica_role::prefill);
  CHECK(run.launches().size() == 1);
}

TEST_CASE("a prefill replica does not wait for the replacement of a decoder that it knew") {
  prefill_node run;
  run.decoder_is(replica_state::ready);
  run.load();
  SECTION("its node is down") {
    run.cluster.nodes[1].state = node_state::down;
    CHECK_THAT(run.look(), Catch::EndsWith("no node that is up runs a decoder"));
  }
  SECTION("a new one is starting already") {
    CHECK_THAT(run.decoder_is(replica_state::starting, false), Catch::EndsWith("is starting"));
  }
  CHECK(run.role() == replica_role::both);
}

TEST_CASE("a prefill replica that loads first keeps its role") {
  prefill_node run;
  run.look();
  CHECK(run.load().empty());
  CHECK(run.wait(1s).empty());
  run.cluster.nodes[1].status.assignments = {prefill_node::assigned(1, replica_role::decode)};
  CHECK(run.look().empty());
  CHECK(run.wait(1min).empty());
  CHECK(run.decoder_is(replica_state::starting, false).empty());
  CHECK(run.decoder_is(replica_state::failed, false).empty());
  SECTION("the decoder loads") {
    CHECK(run.decoder_is(replica_state::ready).empty());
  }
  SECTION("unless the decoder keeps failing") {
    CHECK_THAT(run.decoder_is(replica_state::failed), Catch::Contains("decodes too"));
  }
}

TEST_CASE("a prefill replica whose decoder never shows up decodes") {
  prefill_node run;
  SECTION("it has no room") {
    run.cluster.order = {.assignments = {prefill_node::assigned(0, replica_role::prefill)},
                         .pending = {{.id = {"chat", 1},
                                      .model = "m",
                                      .role = replica_role::decode,
                                      .state = replica_state::pending,
                                      .has_settled = true}}};
    CHECK(run.look().empty());
    CHECK_THAT(run.load(), Catch::EndsWith("decoder chat-1 is pending"));
  }
  SECTION("its node is never heard from") {
    run.look();
    CHECK(run.load().empty());
    CHECK_THAT(run.wait(3s), Catch::Contains("decodes too"));
  }
}

TEST_CASE("only a replica that is assigned to decode the same model counts as a decoder") {
  prefill_node run;
  run.decoder_is(replica_state::failed);
  run.load();
  assignment foreign = prefill_node::assigned(1, replica_role::decode);
  foreign.replica.endpoint = "code";
  for (const assignment& other : {prefill_node::assigned(1, replica_role::prefill),
                                  prefill_node::assigned(1, replica_role::decode, "n"), foreign}) {
    CHECK(run.peer_runs(other, replica_state::ready).empty());
    CHECK(run.role() == replica_role::both);
  }
  run.peer_runs(prefill_node::assigned(1, replica_role::both), replica_state::ready);
  CHECK(run.role() == replica_role::prefill);
}

TEST_CASE("a prefill replica that is ending keeps its role") {
  prefill_node run;
  run.decoder_is(replica_state::ready);
  run.load();
  run.cluster.order = node_order{};
  CHECK(run.decoder_is(replica_state::draining) == "dismissed");
  CHECK(run.role() == replica_role::prefill);
}

TEST_CASE("a worker listens for blocks where its node is reached") {
  using engine::transfer_site;
  const auto site_for = [](const config::node_settings& settings) {
    prefill_node run;
    run.cluster.nodes[0].status.settings = settings;
    run.look();
    return run.launches().at(0).site;
  };
  CHECK(site_for({.name = "a", .http = {{"0.0.0.0", 8000}}}) == transfer_site{"127.0.0.1"});
  config::node_settings node{.name = "a", .address = {"192.0.2.1", 7400}};
  CHECK(site_for(node) == transfer_site{"192.0.2.1"});
  node.transfer_ports = {7500, 7599};
  node.listen = {"0.0.0.0", 7400};
  CHECK(site_for(node) == transfer_site{"192.0.2.1", 7500, 7599});
  node.listen = {"10.0.0.1", 7400};
  CHECK(site_for(node) == transfer_site{"10.0.0.1", 7500, 7599});
}

} // namespace
} // namespace troupe::cluster

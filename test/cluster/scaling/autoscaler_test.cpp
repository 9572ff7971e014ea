#include <catch2/catch.hpp>

#include "config/replica_counts.hpp"
#include "test/cluster/scaling/scaled_cluster.hpp"

namespace troupe::cluster {
namespace {

TEST_CASE("an endpoint follows its load from zero to its peak and back") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {0, 12});
  run.run(10);
  CHECK(run.count("chat") == 1);
  run.run(300);
  CHECK(run.count("chat") == 0);
  CHECK(run.view.is_asleep("chat"));
  CHECK(run.spares.at("a").size() == 3);
  run.loads["chat"] = 6.5;
  run.run(10);
  CHECK(run.count("chat") == 8);
  run.loads["chat"] = 0;
  run.run(340);
  CHECK(run.count("chat") == 0);
  run.run(3600);
  CHECK(run.spares.empty());
}

TEST_CASE("spares that a spike has taken are replaced only once its replicas are ready") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {1, 12});
  run.loads["chat"] = 0.1;
  run.run(30);
  CHECK(run.spares.at("a").size() == 3);
  run.start_seconds = 20;
  run.loads["chat"] = 5;
  run.run(10);
  CHECK(run.spares.empty());
  run.run(40);
  CHECK(run.count("chat") == 6);
  CHECK(run.spares.at("a").size() == 2);
}

TEST_CASE("replicas that are starting count as supply") {
  scaled_cluster run({{32, 32}});
  run.deploy("chat", {1, 30});
  run.run(10);
  run.start_seconds = 240;
  run.loads["chat"] = 6.5;
  run.run(600);
  CHECK(run.count("chat") == 8);
  CHECK(run.count_events("replica_placed") == 8);
  CHECK(run.count_events("replica_retired") == 0);
}

TEST_CASE("a new leader keeps the replicas that it finds") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {1, 12});
  run.loads["chat"] = 6.5;
  run.run(60);
  run.elect_anew();
  run.run(600);
  CHECK(run.count_events("replica_retired") == 0);
}

TEST_CASE("prefill and decode replicas each follow their own work") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {1, 1});
  run.change("chat", [](auto& chat) { config::set_split(chat, {{1, 8}, {1, 8}}); });
  // The bench's demand is all of prompts.
  run.loads["chat"] = 3;
  run.run(600);
  REQUIRE(run.report().roles.size() == 2);
  CHECK(run.report().roles[0].granted == 4);
  CHECK(run.report().roles[1].granted == 1);
}

TEST_CASE("the minimum of a concurrency range is always provided, and its maximum binds") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {1, 1});
  run.change("chat", [](auto& chat) {
    config::set_concurrency(chat, {20, 50});
    chat.scaling.concurrency_target = 8;
  });
  run.run(600);
  CHECK(run.count("chat") == 3);
  run.loads["chat"] = 12;
  run.run(60);
  CHECK(run.count("chat") == 7);
}

TEST_CASE("replicas that have yet to learn a target do not move a concurrency range") {
  scaled_cluster run({{16, 16}});
  run.deploy("chat", {1, 1});
  run.change("chat", [](auto& chat) { config::set_concurrency(chat, {16, 256}); });
  run.run(10);
  run.own().replicas.at(0).concurrency.target = 3;
  run.run(600);
  CHECK(run.count("chat") == 6);
  CHECK(run.count_events("replica_retired") == 0);
}

TEST_CASE("an endpoint that cannot start does not fall asleep") {
  scaled_cluster run({{16, 16}});
  run.broken_models = {"m"};
  run.deploy("chat", {0, 1});
  run.run(600);
  CHECK_FALSE(run.view.is_asleep("chat"));
}

TEST_CASE("when the hardware is short, minimums come first and then fair shares") {
  scaled_cluster run({{6, 64}, {6, 64}});
  run.deploy("early", {1, 20});
  run.deploy("late", {1, 20});
  run.loads["early"] = 15;
  run.run(60);
  CHECK(run.count("early") == 11);
  run.loads["late"] = 15;
  run.run(60);
  CHECK(run.count("early") == 6);
  CHECK(run.count("late") == 6);
  run.deploy("fixed", {4, 4});
  run.run(60);
  CHECK(run.count("fixed") == 4);
  CHECK(run.count("early") == 4);
  CHECK(run.count("late") == 4);
  CHECK(run.count_events("endpoint_short") > 0);

  SECTION("and guarantees before those shares") {
    config::tenant_update tenant{
        {.name = "search", .key_sha256 = "x", .provisioned = {{"late", 500}}}};
    tenant.mentions_provisioned = true;
    CHECK(run.order(put_tenant{tenant}).empty());
    run.run(60);
    CHECK(run.count("late") == 6);
    CHECK(run.count("early") == 2);
  }
}

TEST_CASE("a share is of the resource that an endpoint takes most of") {
  scaled_cluster run({{16, 24}});
  run.deploy("large", {1, 20}, 4);
  run.deploy("small", {1, 20}, 1);
  run.loads = {{"large", 20}, {"small", 20}};
  run.run(120);
  CHECK(run.count("large") == 4);
  CHECK(run.count("small") == 7);
}

TEST_CASE("replicas go where their cores are, after one to each rack") {
  scaled_cluster run({{2, 64}, {8, 64}});
  run.deploy("chat", {8, 8});
  run.run(5);
  CHECK(run.view.nodes[0].status.replicas.size() == 2);
  CHECK(run.view.nodes[1].status.replicas.size() == 6);
}

TEST_CASE("small replicas move to make room for a big one, and none is missed meanwhile") {
  scaled_cluster run({{8, 8}, {8, 8}});
  run.deploy("small", {4, 4}, 2);
  run.run(10);
  run.deploy("big", {1, 1}, 7);
  for (int second = 0; second < 120; ++second) {
    run.run(1);
    REQUIRE(run.count("small") >= 4);
  }
  CHECK(run.count("big") == 1);
  CHECK(run.count_events("replica_moving") == 2);
}

TEST_CASE("nothing moves for a replica that would not fit anyway") {
  scaled_cluster run({{8, 8}, {8, 8}});
  run.deploy("small", {6, 6}, 2);
  run.run(10);
  run.deploy("big", {1, 1}, 7);
  run.run(60);
  CHECK(run.count_events("replica_moving") == 0);
  CHECK(run.report().machines.missing.memory_bytes > 0);
}

TEST_CASE("a range's first replica leaves cores and memory for the later ones") {
  scaled_cluster run({{8, 64}});
  run.order(put_endpoint{{.name = "chat", .model = "m", .replicas = {1, 4}}});
  run.run(5);
  CHECK(run.own().assignments.at(0).grant.threads == 2);
  run.loads["chat"] = 10;
  run.run(60);
  CHECK(run.count("chat") == 4);
  CHECK(run.own().assignments.at(3).grant.threads == 2);
}

TEST_CASE("a machine is added for what has no room, and given up once it is idle") {
  scaled_cluster run({{2, 16}});
  run.deploy("chat", {1, 8});
  run.loads["chat"] = 4;
  run.run(60);
  REQUIRE(run.machine_orders.size() == 1);
  CHECK(run.machine_orders[0].node_to_remove.empty());
  CHECK(run.machine_orders[0].outlook.missing.cores == 3);
  run.finish_machine_order();
  run.run(30);
  run.add_node(4, 16).status.settings.labels = {{"elastic", "true"}};
  run.run(600);
  CHECK(run.count("chat") == 5);
  CHECK(run.machine_orders.size() == 1);
  CHECK(run.report().machines.boot_seconds == Approx(85).margin(10));

  run.loads["chat"] = 1;
  for (int second = 0; second < 600; ++second) {
    run.run(1);
    REQUIRE(run.count("chat") >= 2);
  }
  REQUIRE(run.machine_orders.size() == 2);
  CHECK(run.machine_orders[1].node_to_remove == "b");
  CHECK(run.view.nodes[1].status.replicas.empty());

  // The command succeeds, and leaves the node running.
  run.finish_machine_order();
  run.run(310);
  CHECK(run.count_events("machine_command_failed") == 1);
}

TEST_CASE("no more machines are added once one has not helped") {
  scaled_cluster run({{2, 16}});
  run.deploy("huge", {1, 1}, 100);
  run.run(30);
  run.finish_machine_order();
  run.add_node(2, 16);
  run.run(3000);
  CHECK(run.machine_orders.size() == 1);
  CHECK(run.count_events("machine_useless") == 1);
  CHECK(run.report().machines.idle_nodes == std::vector<std::string>{"b"});

  run.deploy("small", {6, 6});
  run.run(30);
  CHECK(run.machine_orders.size() == 2);
}

} // namespace
} // namespace troupe::cluster

#include <catch2/catch.hpp>

#include "cluster/membership/seed_state.hpp"
#include "cluster/types/state_format.hpp"
#include "test/cluster/admin/leader_bench.hpp"

namespace troupe::cluster {
namespace {

/// Its state was saved by a release that recorded no format, and both nodes run this one.
struct upgraded_bench : leader_bench {
  upgraded_bench() {
    state.finalized_format.reset();
    for (node_view& node : view.nodes) {
      node.status.known_format = latest_format;
    }
  }

  std::string log_requests() {
    return change_chat([](auto& settings) { settings.request_log.emplace(); });
  }
};

TEST_CASE_METHOD(upgraded_bench, "a new setting waits until the upgrade is finalized") {
  CHECK_THAT(log_requests(), Catch::Contains("refused") && Catch::Contains("request logs") &&
                                 Catch::Contains("upgrade finalize"));
  const desired_state backup{.endpoints = {{{.name = "chat", .tensor_parallel = 2}}}};
  CHECK_THAT(order(restore_backup{backup}), Catch::Contains("upgrade finalize"));
  CHECK(format_of(state) == 1);

  CHECK(order(finalize_upgrade{}) == "the upgrade is finalized: the store may now take format 7");
  CHECK(format_of(state) == 1);
  CHECK(order(finalize_upgrade{}) == "nothing to change");
  CHECK_THAT(log_requests(), Catch::EndsWith("logging 100% of requests for 7d"));
  CHECK(format_of(state) == request_log_format);
  CHECK(chat().revision == 1);
}

TEST_CASE_METHOD(upgraded_bench, "what the earlier releases took unasked needs no finalizing") {
  CHECK_THAT(order(scale_endpoint{"chat", {{0, 2}}}), Catch::StartsWith("endpoint chat is scaled"));
  CHECK(format_of(state) == scaling_format);
}

TEST_CASE_METHOD(upgraded_bench, "an upgrade is finalized only once every node has it") {
  view.nodes[1].status.known_format = scaling_format;
  CHECK(order(finalize_upgrade{}) == "refused: Node b runs an older release; upgrade it first.");
  view.nodes[1].state = node_state::down;
  CHECK_THAT(order(finalize_upgrade{}), Catch::StartsWith("refused: Node b is down"));
  order(forget_node{"b"});
  order(finalize_upgrade{});
  CHECK(allowed_format(state) == latest_format);
}

TEST_CASE_METHOD(upgraded_bench, "a node's own keys raise no format before that") {
  view.nodes[1].status.settings.gpus = {{0}};
  CHECK_FALSE(enrol_live_nodes(state, view));
  order(finalize_upgrade{});
  CHECK(enrol_live_nodes(state, view));
  CHECK(format_of(state) == gpu_format);
}

TEST_CASE("a new cluster has nothing to finalize") {
  CHECK(allowed_format(seed_state({})) == latest_format);
}

} // namespace
} // namespace troupe::cluster

#include <catch2/catch.hpp>

#include "cluster/routing/model_key.hpp"
#include "cluster/routing/quarantine.hpp"
#include "test/cluster/routing/priced_cluster.hpp"

namespace troupe::cluster {
namespace {

using config::runtime_kind;

/// A row takes 1 ms, and a batch of up to 500 takes 10 ms more.
struct job_cluster : priced_cluster {
  explicit job_cluster(std::uint32_t replicas, std::uint32_t slots = 0)
      : priced_cluster(replicas), runtime(slots > 0 ? runtime_kind::command : runtime_kind::onnx) {
    for (std::uint32_t index = 0; index < replicas; ++index) {
      (*this)[index].facts = engine::replica_facts{.runtime = runtime, .slots = slots};
    }
    show();
  }

  route_request job(asked what) {
    what.output = 0;
    route_request request = outline(what);
    request.is_job = true;
    request.prompt.blocks.clear();
    request.wishes.model = model_key("m", runtime);
    return request;
  }

  std::string send(const asked& what) { return tell(routes.route(job(what), now)); }

  runtime_kind runtime;
};

TEST_CASE("a batcher is sent three batches, and the rest as it answers") {
  job_cluster cluster(1);
  for (int sent = 0; sent < 15; ++sent) {
    CHECK(cluster.send({.tokens = 100}) == fmt::format("{} to 0", sent));
  }
  CHECK(cluster.send({.tokens = 100}).empty());
  CHECK(cluster.send({.tokens = 100}).empty());
  CHECK(cluster.finish(3) == "15 to 0");
  CHECK(cluster.finish(0) == "16 to 0");
}

TEST_CASE("idle replicas take turns, however their times of microseconds differ") {
  job_cluster cluster(2);
  cluster[0].costs = {.step_seconds = 2e-5, .token_seconds = 1e-8, .step_tokens = 500};
  cluster[1].costs = {.step_seconds = 2e-4, .token_seconds = 1e-7, .step_tokens = 500};
  cluster.show();
  std::string replicas;
  for (int request = 0; request < 4; ++request) {
    replicas += cluster.send({.tokens = 1}).back();
    cluster.finish(request);
  }
  CHECK(replicas == "0101");
}

TEST_CASE("a job larger than any batch has the next one waiting at the worker") {
  job_cluster cluster(1);
  CHECK(cluster.send({.tokens = 2000}) == "0 to 0");
  CHECK(cluster.send({.tokens = 2000}) == "1 to 0");
  CHECK(cluster.send({.tokens = 2000}).empty());
}

TEST_CASE("jobs go where the fewest rows wait") {
  job_cluster cluster(2);
  CHECK(cluster.send({.tokens = 400}) == "0 to 0");
  CHECK(cluster.send({.tokens = 150}) == "1 to 1");
  CHECK(cluster.send({.tokens = 150}) == "2 to 1");
  CHECK(cluster.send({.tokens = 150}) == "3 to 1");
  CHECK(cluster.send({.tokens = 150}) == "4 to 0");
}

TEST_CASE("an outside engine is sent one job more than it has slots") {
  job_cluster cluster(1, 2);
  for (int sent = 0; sent < 3; ++sent) {
    CHECK(cluster.send({.tokens = 1}) == fmt::format("{} to 0", sent));
  }
  CHECK(cluster.placed.at(1).decision.replicas.at(0).wait_seconds == 0);
  CHECK(cluster.placed.at(2).decision.replicas.at(0).wait_seconds > 0);
  CHECK(cluster.send({.tokens = 1}).empty());
  CHECK(cluster.finish(1) == "3 to 0");
}

TEST_CASE("jobs of one key keep to its owner until its slots are full") {
  job_cluster cluster(4, 8);
  const asked chat{.tokens = 100, .key = shard_key{0x1234'5678'9abc'def0}};
  std::vector<std::uint32_t> replicas;
  for (std::uint64_t sent = 0; sent < 9; ++sent) {
    cluster.send(chat);
    replicas.push_back(cluster.placed.at(sent).target.replica.index);
  }
  CHECK(std::count(replicas.begin(), replicas.begin() + 4, replicas[0]) == 4);
  CHECK(std::ranges::count(replicas, replicas[0]) < 9);
}

TEST_CASE("a job that would be answered too late is refused as it comes") {
  job_cluster cluster(1);
  while (cluster.failed.empty() && cluster.requests < 100) {
    cluster.send({.tokens = 1000});
  }
  // Each takes 1.02 s, and the answer is planned within 8 s.
  REQUIRE(cluster.failed.contains(7));
  CHECK(cluster.failed.at(7).reason == dispatch_failure::queue_full);
  CHECK_THAT(cluster.failed.at(7).detail, Catch::Contains("its answer is due within 10 s"));
}

TEST_CASE("a guaranteed job passes a flood, and a quiet tenant's is the next to go") {
  job_cluster cluster(1);
  for (int sent = 0; sent < 6; ++sent) {
    cluster.send({.tokens = 1000, .tenant = "flood"});
  }
  cluster.finish(0);
  CHECK(cluster.send({.tokens = 10, .tenant = "quiet"}).empty());
  CHECK(cluster.send({.tokens = 10, .tenant = "sold", .guarantee = 50}) == "7 to 0");
  CHECK(cluster.placed.at(7).is_guaranteed);
  cluster.finish(7);
  CHECK(cluster.finish(1) == "6 to 0 | 3 to 0");
  CHECK(cluster.finish(2) == "4 to 0");
}

TEST_CASE("a job avoids the replica that has failed it, unless there is no other") {
  const std::uint32_t replicas = GENERATE(1U, 2U);
  job_cluster cluster(replicas);
  route_request again = cluster.job({.tokens = 1});
  again.wishes.avoids = replica_id{"chat", 0};
  CHECK(cluster.tell(cluster.routes.route(again, cluster.now)) ==
        fmt::format("0 to {}", replicas - 1));
}

TEST_CASE("jobs and tokens for one model never meet the other's runtime") {
  job_cluster cluster(2, 4);
  cluster[0].facts = engine::replica_facts{.kv_blocks = 1000};
  cluster.show();
  CHECK(cluster.send({.tokens = 1}) == "0 to 1");
  CHECK(cluster.send({.tokens = 1}) == "1 to 1");
  CHECK(cluster.route({.tokens = 1}) == "2 to 0");
  CHECK(cluster.route({.tokens = 1}) == "3 to 0");
}

TEST_CASE("a draining replica finishes its jobs, and they count as use") {
  job_cluster cluster(2);
  CHECK(cluster.send({.tokens = 1000}) == "0 to 0");
  cluster[0].state = replica_state::draining;
  CHECK(cluster.routes.follow(cluster.view, cluster.now).empty());
  cluster.finish(0);
  REQUIRE(cluster.routes.use(cluster.now).size() == 1);
  CHECK(cluster.routes.use(cluster.now)[0].prefill > 0);
}

TEST_CASE("each byte of a job is in its fingerprint") {
  const auto fingerprint = [](std::string payload) {
    engine::sequence_request request;
    request.job = engine::opaque_job{std::move(payload)};
    return fingerprint_of("model", 1, {&request, 1});
  };
  const std::string payload(19, 'a');
  CHECK(fingerprint(payload) == fingerprint(payload));
  CHECK(fingerprint(payload) != fingerprint(payload + '\0'));
  for (std::size_t position = 0; position < payload.size(); ++position) {
    std::string other = payload;
    other[position] = 'b';
    CHECK(fingerprint(other) != fingerprint(payload));
  }
}

} // namespace
} // namespace troupe::cluster

#include "actors/ingress/jobs/job_exchange.hpp"

#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch.hpp>

#include "actors/ingress/stream_table.hpp"
#include "transport/dialect/refusal.hpp"
#include "transport/http/outbox.hpp"

namespace troupe::actors {
namespace {

using Catch::Contains;
using Catch::EndsWith;
using Catch::StartsWith;
using cluster::dispatch_failure;
using engine::finish_reason;
namespace http = transport::http;

/// Output that starts with `data:` is an event. Any other is a part of the whole reply.
class echo_encoder final : public transport::job_encoder {
public:
  explicit echo_encoder(std::thread::id& finisher) : finisher_(finisher) {}

  std::string add(engine::job_output output) override {
    if (output.payload.starts_with("data:")) {
      return output.payload;
    }
    whole_ += output.payload;
    return {};
  }

  void restart() override { whole_.clear(); }

  http::response finish() override {
    finisher_ = std::this_thread::get_id();
    if (whole_ == "nonsense") {
      throw std::runtime_error("a detail for the operator");
    }
    return http::json_response(whole_);
  }

  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    return transport::openai::error_event(error);
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    return transport::refusal(error, nullptr);
  }

private:
  std::thread::id& finisher_;
  std::string whole_;
};

/// One job of 7 rows in virtual time, with the test as its router and its replicas.
class running_job {
public:
  running_job() {
    const request_tab tab(meter_, {.label = "id"});
    return_address client{http::make_reply(outbox_, {}), "id"};
    const cluster::request_size size{.prompts = {{7, 0}}};
    tab.admit_job("model", size, client);
    engine::sequence_request request;
    request.job = engine::opaque_job{"input", 7};
    table_.start({.claim = tab.claim_job(size, ""),
                  .work = std::make_unique<job_exchange>(
                      request, std::make_unique<echo_encoder>(finisher), client, tab, replies_)},
                 now_);
  }

  const run_order& latest() {
    for (router_order& order : table_.take_orders()) {
      if (auto* run = std::get_if<run_order>(&order)) {
        latest_ = std::move(*run);
      }
      is_blamed = is_blamed || std::holds_alternative<blame_order>(order);
    }
    return latest_;
  }

  void place(std::uint32_t replica = 0) { table_.placed(latest().attempt, {"model", replica}, ""); }

  void say(std::string payload, std::uint32_t tokens = 0) {
    report({.output = engine::job_output{std::move(payload), tokens}});
  }

  void end(finish_reason reason) { report({.end = engine::sequence_end{reason, "its reason"}}); }
  void lose(dispatch_failure reason) { table_.failed(latest().attempt, reason, "detail", now_); }
  void lose_router() { table_.lose_router(now_); }
  void leave() { table_.client_left({}); }

  void pass(cluster::duration time) {
    now_ += time;
    table_.expire(now_);
  }

  const std::string& sent() {
    outbox_->take(sent_);
    return sent_;
  }

  cluster::request_record record() {
    return meter_->with(
        [](cluster::meter& meter, cluster::time_point now) { return meter.find("id", now).at(0); });
  }

  [[nodiscard]] bool is_over() const { return table_.size() == 0 && !table_.next_deadline(); }

  std::counting_semaphore<> wakings{0};
  std::thread::id finisher;
  bool is_blamed = false;

private:
  void report(engine::sequence_update update) {
    table_.output(std::vector<cluster::attempt_update>{{latest().attempt, 0, std::move(update)}},
                  now_);
  }

  std::shared_ptr<http::outbox> outbox_ =
      std::make_shared<http::outbox>(1UL << 20U, [this] { wakings.release(); });
  std::shared_ptr<node_meter> meter_ = std::make_shared<node_meter>(1, [] {});
  work_queue replies_{{.thread_name = "replies", .capacity_bytes = 1UL << 20U}};
  cluster::time_point now_;
  stream_table table_;
  run_order latest_;
  std::string sent_;
};

TEST_CASE("a job starts over when it loses its replica, and counts once") {
  running_job job;
  job.place();
  job.say("lost ");
  job.lose(dispatch_failure::replica_lost);
  CHECK(job.latest().attempt.number == 2);
  CHECK(job.latest().sequences.at(0).job.value().payload == "input");
  job.place(1);
  job.say("answer");
  job.end(finish_reason::done);

  CHECK_THAT(job.sent(),
             Contains("x-troupe-replica: " + to_string(cluster::replica_id{"model", 1})) &&
                 EndsWith("\r\n\r\nanswer"));
  CHECK(job.record().outcome == cluster::request_outcome::completed);
  CHECK(job.record().used == cluster::token_work{.uncached_input = 7});
  CHECK(job.is_over());
}

TEST_CASE("a failed job is tried elsewhere, then after a pause, and then given up") {
  running_job job;
  job.place(3);
  job.end(finish_reason::failed);
  CHECK(job.latest().wishes.avoids == cluster::replica_id{"model", 3});
  job.place();
  job.end(finish_reason::failed);
  CHECK(job.latest().attempt.number == 2);
  job.pass(resume_pause);
  CHECK(job.latest().attempt.number == 3);
  job.place();
  job.end(finish_reason::failed);

  CHECK_THAT(job.sent(), StartsWith("HTTP/1.1 503") && Contains("its reason"));
  CHECK(job.record().used == cluster::token_work{});
  CHECK(job.is_over());
}

TEST_CASE("a job that its model refuses gets the reason, and no second try") {
  running_job job;
  job.place();
  job.end(finish_reason::invalid);
  CHECK_THAT(job.sent(), StartsWith("HTTP/1.1 400") && Contains("its reason"));
  CHECK(job.record().outcome == cluster::request_outcome::invalid);
  CHECK(job.is_over());
}

TEST_CASE("a job that crashes its worker even alone is blamed") {
  running_job job;
  for (const bool is_alone : {false, false, true}) {
    CHECK(job.latest().alone == is_alone);
    job.place();
    job.lose(dispatch_failure::replica_crashed);
  }
  job.latest();
  CHECK(job.is_blamed);
  CHECK_THAT(job.sent(), Contains("input_quarantined"));
}

TEST_CASE("a job's stream that has begun is never run again, and pays for what it had") {
  running_job job;
  job.place();
  job.say("data: one\n\n", 2);
  auto outcome = cluster::request_outcome::failed;
  SECTION("its replica is lost") {
    job.lose(dispatch_failure::replica_crashed);
  }
  SECTION("its engine fails") {
    job.end(finish_reason::failed);
  }
  SECTION("its router is lost") {
    job.lose_router();
  }
  SECTION("its client leaves") {
    job.leave();
    outcome = cluster::request_outcome::cancelled;
  }
  CHECK(job.latest().attempt.number == 1);
  CHECK_THAT(job.sent(), StartsWith("HTTP/1.1 200") && Contains("data: one"));
  CHECK((job.sent().find(R"(data: {"error")") != std::string::npos) ==
        (outcome == cluster::request_outcome::failed));
  CHECK(job.record().outcome == outcome);
  CHECK(job.record().used == cluster::token_work{.uncached_input = 7, .output = 2});
  CHECK(job.is_over());
}

TEST_CASE("an answer that cannot be read fails its own job") {
  running_job job;
  job.place();
  job.say("nonsense");
  job.end(finish_reason::done);
  CHECK_THAT(job.sent(), StartsWith("HTTP/1.1 503") && !Contains("for the operator"));
  CHECK(job.record().outcome == cluster::request_outcome::failed);
}

TEST_CASE("only a long answer is encoded on another thread") {
  const std::size_t bytes = GENERATE(100U, 100'000U);
  running_job job;
  job.place();
  job.say(std::string(bytes, 'x'));
  job.end(finish_reason::done);
  job.wakings.acquire();
  CHECK_THAT(job.sent(), EndsWith(std::string(bytes, 'x')));
  CHECK((job.finisher == std::this_thread::get_id()) == (bytes == 100));
}

} // namespace
} // namespace troupe::actors

#include "cluster/metering/meter.hpp"

#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "cluster/cost/prices.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;
using engine::request_fault;

/// The meter of a lone ingress with one tenant. A token costs 0.01 units, or 0.001 if cached, and
/// one of output 0.1.
class metered_tenant {
public:
  explicit metered_tenant(config::tenant_limits limits = {}, double provisioned = 0) {
    config::tenant_settings tenant{.name = "search", .limits = limits};
    if (provisioned > 0) {
      tenant.provisioned["chat"] = provisioned;
    }
    desired_state& desired = view_.order.emplace().desired;
    desired.tenants = {tenant};
    desired.endpoints = {{.settings = {.name = "chat", .targets = {2, 10}}}};
    set_calibrated(true);
  }

  meter books{1};
  time_point now = time_point(1h);

  void set_calibrated(bool is_calibrated) {
    const reference_replica reference{
        .costs = {.step_seconds = 0.01, .token_seconds = 0.001, .step_tokens = 256},
        .prices = {.uncached_input = 0.01, .cached_input = 0.001, .output = 0.1}};
    view_.order->desired.endpoints[0].reference =
        is_calibrated ? std::optional(reference) : std::nullopt;
    books.follow(view_, now, std::chrono::floor<std::chrono::milliseconds>(now - time_point()));
  }

  /// Of 6,400 rows, whose whole cost is fixed. A 32nd of that is 2 units.
  void run_in_batches() {
    view_.order->desired.endpoints[0].reference = {
        .costs = {.step_seconds = 0.64, .step_tokens = 6400}, .prices = {.uncached_input = 0.01}};
    view_.nodes.emplace_back().status.replicas = {
        {.id = {"chat"}, .facts = engine::replica_facts{.runtime = config::runtime_kind::onnx}}};
    books.follow(view_, now, std::chrono::floor<std::chrono::milliseconds>(now - time_point()));
  }

  struct sent {
    request_id id{};
    admission verdict;
    request_claim claim;

    [[nodiscard]] bool is_refused() const { return verdict.refusal.has_value(); }
  };

  sent send(std::uint64_t prompt, std::uint32_t max_output, const std::string& label = "own") {
    sent made{request_id{++last_id_}};
    const request_size size{{{prompt, max_output}}};
    books.open({made.id, label, "search"}, now);
    made.verdict = books.admit(made.id, "chat", size, now);
    if (!made.is_refused()) {
      made.claim = books.claim(made.id, size, "a secret session", now);
    }
    return made;
  }

  void generate(request_id id, std::uint64_t prompt, std::uint64_t cached, std::uint32_t output) {
    token_work used = prompt_work(prompt, cached);
    used += output_work(prompt, output);
    books.progress(id, used, output, now);
  }

  void answer(request_id id, std::uint64_t prompt, std::uint32_t output) {
    generate(id, prompt, 0, output);
    books.complete(id, std::vector{output}, now);
  }

  double left(allowance_kind kind) {
    const allowance_id id{"search", kind, kind == allowance_kind::provisioned ? "chat" : ""};
    return books.leases().find(id, now)->room();
  }

  usage_counts take_total() {
    usage_counts total;
    for (const usage_row& row : books.take_usage()) {
      total += row.counts;
    }
    return total;
  }

  request_record record_of(request_id id) const {
    return books.find(fmt::format("cmpl-{:016x}", static_cast<std::uint64_t>(id)), now).at(0);
  }

private:
  cluster_view view_;
  std::uint64_t last_id_ = 0;
};

TEST_CASE("a request of few rows pays its share of a batch") {
  const auto [rows, units] = GENERATE(table<std::uint64_t, double>({{1, 2}, {199, 2}, {500, 5}}));
  metered_tenant tenant({.model_units = 60}, 60);
  tenant.run_in_batches();
  const double before = tenant.left(allowance_kind::model_units);
  const request_id id = tenant.send(rows, 0).id;
  tenant.answer(id, rows, 0);
  CHECK(before - tenant.left(allowance_kind::model_units) == Approx(units));
  CHECK(tenant.record_of(id).charge.total() == Approx(units));
  const usage_counts booked = tenant.take_total();
  CHECK(booked.prefill_units == Approx(units));
  CHECK(booked.guaranteed_units == Approx(units));
  CHECK(booked.input_tokens == rows);
}

TEST_CASE("a limit refuses by name and value, and its wait is neither short nor long") {
  metered_tenant tenant({.requests = 6});
  for (int count = 0; count < 6; ++count) {
    const auto request = tenant.send(1, 1);
    REQUIRE_FALSE(request.is_refused());
    CHECK(request.verdict.limits.at(0).remaining == Approx(5 - count).margin(1e-6));
  }
  const engine::request_error refusal = tenant.send(1, 1).verdict.refusal.value();
  CHECK(refusal.fault() == request_fault::rate_limited);
  CHECK_THAT(refusal.what(), Catch::Contains("'search' is at its limit of 6 requests a minute"));
  tenant.now += refusal.retry_after().value() - 2ms;
  CHECK(tenant.send(1, 1).is_refused());
  tenant.now += 2ms;
  CHECK_FALSE(tenant.send(1, 1).is_refused());
}

TEST_CASE("of several limits, the refusal is that of the slowest, and takes from none") {
  metered_tenant tenant({.requests = 2, .tokens = 1000, .model_units = 100});
  tenant.send(500, 10);
  tenant.send(470, 10);
  const auto refused = tenant.send(900, 10);
  CHECK_THAT(refused.verdict.refusal->what(), Catch::Contains("1000 tokens a minute"));
  CHECK(tenant.left(allowance_kind::tokens) == Approx(10));
  CHECK(tenant.left(allowance_kind::model_units) == Approx(100 - 9.7 - 2));
  CHECK(tenant.record_of(refused.id).outcome == request_outcome::limited);
}

TEST_CASE("a burst is held to the limit by what its requests are expected to use") {
  metered_tenant tenant({.tokens = 1000});
  int admitted = 0;
  for (int count = 0; count < 50; ++count) {
    admitted += tenant.send(100, 100).is_refused() ? 0 : 1;
  }
  CHECK(admitted == 5);
}

TEST_CASE("a charge follows the cached tokens, the output beyond the prediction, and the end") {
  metered_tenant tenant({.model_units = 100}, 100);
  const auto request = tenant.send(1000, 500);
  CHECK(request.claim.expected_output_tokens == 256);
  const auto check_charged = [&](double units) {
    CHECK(tenant.left(allowance_kind::model_units) == Approx(100 - units));
    CHECK(tenant.left(allowance_kind::provisioned) == Approx(100 - units));
  };
  check_charged(10 + 25.6);
  tenant.generate(request.id, 1000, 900, 1);
  check_charged(1.9 + 25.6);
  SECTION("a long answer") {
    tenant.generate(request.id, 1000, 900, 400);
    check_charged(1.9 + 40);
  }
  SECTION("a client that leaves") {
    tenant.generate(request.id, 1000, 900, 10);
    tenant.books.cancel(request.id, tenant.now);
    check_charged(1.9 + 1);
    const usage_counts total = tenant.take_total();
    CHECK((total.cancelled == 1 && total.cached_tokens == 900 && total.output_tokens == 10));
    CHECK(total.guaranteed_units == Approx(2.9));
  }
}

TEST_CASE("a client that leaves before its first token pays for the time that its prompt had") {
  metered_tenant tenant;
  const auto queued = tenant.send(1000, 1);
  const auto placed = tenant.send(1000, 1);
  tenant.books.placed(placed.id, tenant.now);
  tenant.now += 1500ms;
  tenant.books.cancel(queued.id, tenant.now);
  tenant.books.cancel(placed.id, tenant.now);
  CHECK(tenant.record_of(queued.id).charge.total() == 0);
  CHECK(tenant.record_of(placed.id).charge.total() == Approx(2.5).margin(0.011));
  CHECK_FALSE(tenant.take_total().availability());
}

TEST_CASE("a request larger than a whole limit needs all of it, and leaves a debt") {
  metered_tenant tenant({.tokens = 600});
  tenant.answer(tenant.send(59, 1).id, 59, 1);
  const auto early = tenant.send(1799, 1);
  tenant.now += early.verdict.refusal.value().retry_after().value();
  CHECK_FALSE(tenant.send(1799, 1).is_refused());
  const engine::request_error next = tenant.send(9, 1).verdict.refusal.value();
  CHECK_THAT(next.what(), Catch::Contains("are owed"));
  CHECK(next.retry_after().value() / 1.0s == Approx(121).margin(0.01));
}

TEST_CASE("a request that is refused later costs nothing, or one request if it was invalid") {
  const request_fault fault = GENERATE(request_fault::overloaded, request_fault::context_exceeded,
                                       request_fault::unavailable);
  metered_tenant tenant({.requests = 5, .tokens = 1000}, 50);
  tenant.books.fail(tenant.send(100, 100).id, {fault, "", "no"}, tenant.now);
  CHECK(tenant.left(allowance_kind::requests) ==
        (fault == request_fault::context_exceeded ? 4 : 5));
  CHECK(tenant.left(allowance_kind::tokens) == 1000);
  CHECK(tenant.left(allowance_kind::provisioned) == 50);
  CHECK(tenant.take_total().input_tokens == 0);
}

TEST_CASE("what goes beyond the provisioned rate is best effort, and takes nothing from it") {
  metered_tenant tenant({}, 30);
  for (int count = 0; count < 3; ++count) {
    CHECK(tenant.send(1000, 1).claim.guaranteed_units_per_minute == 30);
  }
  for (int count = 0; count < 100; ++count) {
    CHECK_FALSE(tenant.send(1000, 1).claim.is_guaranteed());
  }
  tenant.now += 1s;
  CHECK(tenant.send(1000, 1).claim.is_guaranteed());
}

TEST_CASE("the expected output follows the tenant's answers") {
  metered_tenant tenant;
  for (int count = 0; count < 100; ++count) {
    tenant.answer(tenant.send(10, 1000).id, 10, 20);
  }
  CHECK(tenant.send(10, 1000).claim.expected_output_tokens < 30);
  CHECK(tenant.send(10, 5).claim.expected_output_tokens == 5);
}

TEST_CASE("availability counts lateness, overload and failure, but no fault of the tenant's") {
  metered_tenant tenant({.tokens = 1000});
  const auto serve = [&](duration first, duration rest) {
    const request_id id = tenant.send(1, 11).id;
    tenant.now += first;
    tenant.generate(id, 1, 0, 1);
    tenant.now += rest;
    tenant.answer(id, 1, 11);
    return tenant.record_of(id).has_met_targets.value();
  };
  CHECK(serve(1900ms, 900ms));
  CHECK_FALSE(serve(2100ms, 900ms));
  CHECK_FALSE(serve(1900ms, 1100ms));
  const request_id given_up = tenant.send(1, 1).id;
  tenant.now += 3s;
  tenant.books.cancel(given_up, tenant.now);
  for (const request_fault fault :
       {request_fault::overloaded, request_fault::unavailable, request_fault::invalid}) {
    tenant.books.fail(tenant.send(1, 1).id, {fault, "", "no"}, tenant.now);
  }
  tenant.send(900, 1);
  REQUIRE(tenant.send(900, 1).is_refused());

  const usage_counts total = tenant.take_total();
  CHECK(total.requests() == 8);
  CHECK(total.missed_targets == 3);
  CHECK(total.availability().value() == Approx(1.0 / 6));
}

TEST_CASE("a stream's tokens count in the minutes in which they came") {
  metered_tenant tenant;
  const request_id id = tenant.send(100, 50).id;
  tenant.generate(id, 100, 0, 20);
  tenant.now += 1min;
  tenant.answer(id, 100, 50);
  const std::vector<usage_row> rows = tenant.books.take_usage();
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].key == usage_key{60, "search", "chat"});
  CHECK((rows[0].counts.input_tokens == 100 && rows[0].counts.output_tokens == 20));
  CHECK((rows[1].counts.input_tokens == 0 && rows[1].counts.output_tokens == 30));
  CHECK((rows[0].counts.requests() == 0 && rows[1].counts.requests() == 1));
}

TEST_CASE("work before the first calibration waits for its price") {
  metered_tenant tenant;
  tenant.set_calibrated(false);
  const request_id id = tenant.send(100, 10).id;
  tenant.answer(id, 100, 10);
  usage_row row = tenant.books.take_usage().at(0);
  CHECK(row.counts.prefill_units + row.counts.decode_units == 0);
  CHECK(tenant.record_of(id).charge.total() == 0);
  tenant.set_calibrated(true);
  row.settle(tenant.books.prices());
  CHECK(row.counts.prefill_units + row.counts.decode_units == Approx(2));
  CHECK(tenant.record_of(id).charge.total() == Approx(2));
}

TEST_CASE("a second try is timed from the arrival of the first") {
  meter books(1);
  const request_id id{1};
  books.open({.id = id, .since = time_point(1s)}, time_point(3s));
  books.progress(id, {.output = 1}, 1, time_point(4s));
  books.complete(id, {}, time_point(5s));
  CHECK(books.record_of(id)->first_token_seconds == 3);
  CHECK(books.record_of(id)->seconds == 4);
}

TEST_CASE("the journal is bounded, and refusals push out no request that was served") {
  metered_tenant tenant({.requests = 1});
  const request_id served = tenant.send(1, 1, "served").id;
  for (std::uint32_t attempt = 1; attempt <= 100; ++attempt) {
    tenant.books.decided({served, attempt}, {.replicas = std::vector<weighed_replica>(50)});
  }
  tenant.answer(served, 1, 1);
  tenant.send(1, 1, "first refusal");
  request_id last{};
  for (std::size_t count = 0; count < journal_capacity; ++count) {
    last = tenant.send(1, 1, "repeated").id;
  }
  CHECK(tenant.books.find("first refusal", tenant.now).empty());
  const std::vector<request_record> repeated = tenant.books.find("repeated", tenant.now);
  CHECK((repeated.size() == max_label_matches && repeated.front().id == last));
  const auto decisions = tenant.books.find("served", tenant.now).at(0).decisions;
  REQUIRE(decisions.size() == max_decisions_kept);
  CHECK((decisions.front().attempt == 1 && decisions.back().attempt == 100));
  CHECK(decisions.front().decision.replicas.size() == max_weighed_replicas_kept);
}

TEST_CASE("the journal keeps no message that may quote a request") {
  metered_tenant tenant;
  const request_id id = tenant.send(1, 1).id;
  tenant.books.fail(id, {request_fault::invalid, "prompt", "'prompt' is 'my secret'"}, tenant.now);
  CHECK_THAT(tenant.record_of(id).detail, !Catch::Contains("secret"));
}

} // namespace
} // namespace troupe::cluster

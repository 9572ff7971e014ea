#include "cluster/cost/prices.hpp"

#include <catch2/catch.hpp>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/output_predictor.hpp"

namespace troupe::cluster {
namespace {

constexpr engine::step_costs some_costs{0.008, 0.001, 0.0002, 1e-7, 2e-6, 400};

TEST_CASE("the reference replica does 100 units a minute, and one twice as fast 200") {
  const price_list prices = units_on(some_costs);
  CHECK(units_per_minute(some_costs, prices) == Approx(100));
  CHECK(units_per_minute({0.004, 0.0005, 0.0001, 5e-8, 1e-6, 400}, prices) == Approx(200));
}

TEST_CASE("a prompt's price is the time of its steps, and cached tokens are discounted") {
  const double steps = some_costs.seconds({400, 400, 400 * 401 / 2}) +
                       some_costs.seconds({400, 800, (400 * 400) + (400 * 401 / 2)});
  const price_list prices = units_on(some_costs);
  const work_cost whole = prices.of(prompt_work(800, 0));
  CHECK(whole.prefill == Approx(steps * 100 / 60).epsilon(0.002));
  CHECK(whole.decode == 0);
  CHECK(prices.of(prompt_work(800, 800)).total() == Approx(80 * prices.uncached_input));
}

TEST_CASE("output charged as it arrives adds up to the price of the whole") {
  token_work parts = output_work(100, 7);
  parts += output_work(107, 13);
  CHECK(parts == output_work(100, 20));
}

TEST_CASE("stated targets stand, and the others follow from the reference") {
  CHECK(targets_for({2, 50}, some_costs) == latency_targets{2, 0.02});
  const latency_targets derived = targets_for({}, some_costs);
  CHECK(derived.first_token_seconds == Approx(32 * 0.408));
  CHECK(derived.token_seconds == Approx(0.204));
}

TEST_CASE("output is predicted from the latest answers, within the request's limit") {
  output_predictor predictor;
  for (int answer = 0; answer < 2000; ++answer) {
    predictor.learn(answer < 500 ? 900 : 40);
  }
  CHECK(predictor.expect({.max_tokens = 4000, .end_tokens = {2}}) == Approx(40).margin(1));
  CHECK(predictor.expect({.max_tokens = 10, .end_tokens = {2}}) == 10);
  CHECK(predictor.expect({.max_tokens = 4000}) == 4000);
}

} // namespace
} // namespace troupe::cluster

#include "engine/predict/batch_sizer.hpp"

#include <functional>
#include <random>

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

using model_time = std::function<double(double size)>;

model_time linear(double fixed, double each) {
  return [=](double size) { return fixed + (each * size); };
}

/// After one single row, there is always more work than a batch holds.
void saturate(batch_sizer& sizer, const model_time& seconds_for, int batches = 300) {
  sizer.record(1, seconds_for(1));
  for (int count = 0; count < batches; ++count) {
    const std::uint64_t size = sizer.room().size;
    sizer.record(size, seconds_for(static_cast<double>(size)));
  }
}

TEST_CASE("batches grow until they are efficient, or would take too long") {
  const auto [fixed, each, limit] = GENERATE(table<double, double, double>({
      // The fixed cost is 2% of the batch.
      {0.0005, 0.0001, 245},
      // 100 ms.
      {0.005, 0.00002, 4750},
      // Four times the fixed cost.
      {0.2, 0.01, 60},
      // 5 ms.
      {0, 0.0001, 50},
      // Merging gains nothing, and would make every request wait for the others.
      {0, 0.5, 1},
  }));
  batch_sizer sizer;
  saturate(sizer, linear(fixed, each));
  CHECK(static_cast<double>(sizer.limit()) == Approx(limit).epsilon(0.02));
  const step_costs costs = sizer.take_costs(true).value();
  CHECK(costs.step_seconds == Approx(fixed).margin(1e-9));
  CHECK(costs.token_seconds == Approx(each));
  CHECK(costs.step_tokens == sizer.limit());
}

TEST_CASE("a batch is never much larger than one that has been timed") {
  batch_sizer sizer;
  sizer.record(1, 1);
  sizer.record(3, 1);
  CHECK(sizer.limit() == 12);
}

TEST_CASE("batches stay below a size at which each row gets slower") {
  batch_sizer sizer;
  saturate(sizer, [](double size) { return 0.002 + (size * (size > 300 ? 0.0001 : 0.00001)); });
  CHECK(sizer.limit() > 100);
  CHECK(sizer.limit() <= 300);
}

TEST_CASE("a bad spell does not hold batches down") {
  batch_sizer sizer;
  sizer.record(1, 0.01);
  const std::uint64_t size = GENERATE(2, 8);
  sizer.record(size, 0.5);
  CHECK(sizer.limit() == 4);
  sizer.record(size, 0.5);
  sizer.record(size, 0.5);
  REQUIRE(sizer.limit() == 1);
  saturate(sizer, linear(0.01, 0.0001), 400);
  CHECK(sizer.limit() > 300);
}

TEST_CASE("noise moves neither the limit nor the costs by much") {
  std::mt19937 random(GENERATE(range(0U, 200U)));
  batch_sizer sizer;
  const model_time noisy = [&](double size) {
    const double lost_core = random() % 20 == 0 ? 5 : 1;
    return linear(0.005, 0.0001)(size) * std::uniform_real_distribution(0.9, 1.1)(random) *
           lost_core;
  };
  for (int count = 0; count < 500; ++count) {
    const std::uint64_t size = 1 + (random() % sizer.room().size);
    sizer.record(size, noisy(static_cast<double>(size)));
  }
  CHECK(static_cast<double>(sizer.limit()) == Approx(950).epsilon(0.35));
  CHECK(sizer.take_costs(true).value().seconds({950}) == Approx(0.1).epsilon(0.2));
}

TEST_CASE("costs are told again only when they have changed by much") {
  batch_sizer sizer;
  const auto run = [&](double seconds) {
    for (int count = 0; count < 7; ++count) {
      sizer.record(10, seconds);
    }
    return sizer.take_costs(false);
  };
  CHECK(run(0.1).value().step_tokens == 10);
  CHECK_FALSE(run(0.12));
  CHECK(run(0.2).value().seconds({10}) == Approx(0.2));
}

} // namespace
} // namespace troupe::engine

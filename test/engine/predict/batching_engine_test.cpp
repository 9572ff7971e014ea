#include "engine/predict/batching_engine.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <semaphore>

#include <catch2/catch.hpp>

#include "test/engine/predict/toy_predictions.hpp"

namespace troupe::engine {
namespace {

/// Its model stops at the word `wait` until it is let go.
struct gated_engine {
  class model final : public predictor {
  public:
    explicit model(gated_engine& owner) : owner_(owner) {}

    [[nodiscard]] const predictor_facts& facts() const override { return facts_; }

    prediction predict(const prediction_request& batch) override {
      if (batch.inputs[0].strings[0] == "wait") {
        owner_.entered.release();
        owner_.let_go.acquire();
      }
      return toy::exclaim(batch);
    }

  private:
    gated_engine& owner_;
    predictor_facts facts_{.has_independent_rows = true, .example = toy::decode("a ")};
  };

  explicit gated_engine(const replica_spec& spec = {})
      : engine(make_batching_engine(
            std::make_unique<model>(*this), [this](const engine_report& report) { take(report); },
            {toy::decode, toy::encode}, spec)) {}

  void take(const engine_report& report) {
    const std::scoped_lock lock(mutex);
    for (const sequence_update& update : report.updates) {
      ends[update.id] = update.output ? update.output->payload : update.end.value().detail;
    }
    batches = report.load.steps;
    has_costs = has_costs || report.costs;
    changed.notify_all();
  }

  void submit(int id, std::string payload) const {
    engine->submit(sequence_id(id), {.job = opaque_job{std::move(payload)}});
    engine->flush();
  }

  template <class Condition>
  void await(Condition holds) {
    std::unique_lock lock(mutex);
    REQUIRE(changed.wait_for(lock, std::chrono::minutes(2), holds));
  }

  std::string end_of(int id) {
    await([&] { return ends.contains(sequence_id(id)); });
    const std::scoped_lock lock(mutex);
    return ends.at(sequence_id(id));
  }

  std::binary_semaphore entered{0};
  std::binary_semaphore let_go{0};
  std::mutex mutex;
  std::condition_variable changed;
  std::map<sequence_id, std::string> ends;
  std::uint64_t batches = 0;
  bool has_costs = false;
  std::unique_ptr<replica_engine> engine;
};

TEST_CASE("what arrives during a batch forms the next, unless the endpoint forbids it") {
  const bool may_merge = GENERATE(true, false);
  gated_engine host({.runtime = {.independent_rows = may_merge}});
  host.submit(1, "wait ");
  host.entered.acquire();
  for (const int id : {2, 3, 4}) {
    host.submit(id, std::to_string(id) + " ");
  }
  host.engine->cancel(sequence_id{3});
  CHECK(host.engine->pulse() == engine_pulse{false, {.tokens = 1, .readouts = 1}});
  host.let_go.release();
  CHECK(host.end_of(2) == "2! ");
  CHECK(host.end_of(4) == "4! ");
  host.engine.reset();
  CHECK(host.batches == (may_merge ? 2 : 3));
  CHECK_FALSE(host.ends.contains(sequence_id{3}));
}

TEST_CASE_METHOD(gated_engine, "jobs that come together to an idle engine are one batch") {
  for (const int id : {1, 2, 3}) {
    engine->submit(sequence_id(id), {.job = opaque_job{"word "}});
  }
  engine->flush();
  CHECK(end_of(3) == "word! ");
  engine.reset();
  CHECK(batches == 1);
}

TEST_CASE_METHOD(gated_engine, "what is no job of this model is refused") {
  submit(1, "garbled");
  engine->submit(sequence_id{2}, {.prompt = {1}});
  engine->flush();
  CHECK_THAT(end_of(1), Catch::Contains("a word lacks its space"));
  CHECK_THAT(end_of(2), Catch::Contains("generates no text"));
}

TEST_CASE_METHOD(gated_engine, "a warm engine measures its costs in its first pause") {
  engine->probe(sequence_id{1});
  engine->probe(sequence_id{2});
  await([&] { return has_costs; });
}

} // namespace
} // namespace troupe::engine

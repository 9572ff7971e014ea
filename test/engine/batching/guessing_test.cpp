#include <catch2/catch.hpp>

#include "engine/batching/prompt_lookup.hpp"
#include "test/engine/batching/rig.hpp"

namespace troupe::engine {
namespace {

/// Four streams of only two different tokens, so that half of all guesses are right.
test::rig& run_streams(test::rig& run, const step_costs& costs) {
  run.scheduler.set_costs(costs);
  for (int id = 1; id <= 4; ++id) {
    run.submit(id, {.prompt = std::vector<token_id>(30 * id, id), .max_tokens = 200});
  }
  while (!run.scheduler.idle()) {
    std::vector<scored_token> results = run.device.run(run.scheduler.schedule());
    for (scored_token& result : results) {
      result.token %= 2;
    }
    for (const sequence_update& update : run.scheduler.apply(std::move(results))) {
      run.outcomes.at(static_cast<int>(update.id)).add(update);
    }
  }
  return run;
}

TEST_CASE("guesses save steps while they pay, and change no token or score") {
  const scheduler_limits limits{.kv_blocks = GENERATE(6U, 64U), .step_tokens = 64};
  const step_costs cheap_rows{.step_seconds = 100, .token_seconds = 1};
  const step_costs dear_rows{.step_seconds = 0.1, .token_seconds = 1};
  test::rig plain(limits);
  test::rig paying(limits);
  test::rig not_paying(limits);
  paying.scheduler.start_guessing();
  not_paying.scheduler.start_guessing();
  const std::uint64_t steps = run_streams(plain, cheap_rows).scheduler.load().steps;
  CHECK(run_streams(paying, cheap_rows).scheduler.load().steps < steps);
  CHECK(run_streams(not_paying, dear_rows).scheduler.load().steps == steps);
  for (int id = 1; id <= 4; ++id) {
    CHECK(paying.outcomes.at(id).same_answer(plain.outcomes.at(id)));
  }
  CHECK(paying.scheduler.load().kv_blocks_held == 0);
}

TEST_CASE("a lookup follows the longest match, and learns how often that is right") {
  std::vector<token_id> tokens{1, 2, 3, 4, 9, 2, 3, 5, 1, 2, 3};
  prompt_lookup lookup;
  lookup.follow(tokens);
  CHECK(lookup.guesses(tokens).front() == 4);
  const double belief = lookup.chance_of(0);
  for (const token_id token : {7, 1, 2, 3}) {
    tokens.push_back(token);
    lookup.follow(tokens);
    CHECK(lookup.guesses(tokens).empty() == (token == 7 || token == 1));
  }
  CHECK(lookup.chance_of(0) < belief);
}

} // namespace
} // namespace troupe::engine

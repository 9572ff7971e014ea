#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/types/model_source.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::test {

/// Entry p scores token p + 1 of a passage, given the tokens up to p.
using passage_scores = std::vector<engine::scored_token>;

struct passage {
  std::vector<engine::token_id> tokens;
  /// Only some have alternatives.
  passage_scores expected;
};

/// What transformers computed for one model, from test/reference/logprobs.
struct fixture {
  engine::model_source source;
  std::vector<passage> passages;
  double perplexity = 0;
};

fixture read_fixture(const std::string& name);

/// One for each tiny model and adapter.
std::vector<std::string> tiny_fixture_names();

/// How many alternatives to compute, so that the expected ones are among them despite rounding.
inline constexpr std::uint32_t alternatives_to_compute = 20;

/// How far log probabilities lie from a fixture's.
struct deviation {
  double worst = 0;
  double root_mean_square = 0;
  /// Of the computed scores.
  double perplexity = 0;
};

/// Takes the scores of each passage. An expected alternative that they lack is infinitely far off.
deviation compare(const fixture& reference, const std::vector<passage_scores>& computed);

} // namespace troupe::test

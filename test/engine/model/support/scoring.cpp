#include "test/engine/model/support/scoring.hpp"

#include <algorithm>

#include <catch2/catch.hpp>

namespace troupe::test {
namespace {

passage_scores score(engine::executor& device, const passage& text) {
  const std::span<const engine::token_id> tokens = text.tokens;
  const auto scored = static_cast<std::uint32_t>(text.expected.size());
  std::vector<engine::block_id> blocks;
  for (std::uint32_t index = 0; index * engine::block_tokens < scored; ++index) {
    blocks.push_back(engine::block_id{index});
  }
  const engine::sampling_params sampling;
  passage_scores scores;
  for (std::uint32_t first = 0; first < scored; first += device.step_tokens()) {
    const std::uint32_t count = std::min(device.step_tokens(), scored - first);
    engine::step_batch batch{.segments = {{first, tokens.subspan(first, count), blocks}}};
    for (std::uint32_t index = 0; index < count; ++index) {
      const std::uint32_t position = first + index;
      const bool has_alternatives = !text.expected[position].alternatives.empty();
      batch.readouts.push_back({.row = index,
                                .sampling = &sampling,
                                .history = tokens.first(position + 1),
                                .prompt_tokens = position + 1,
                                .given = tokens[position + 1],
                                .top_logprobs = has_alternatives ? alternatives_to_compute : 0});
    }
    std::ranges::move(device.run(batch), std::back_inserter(scores));
  }
  return scores;
}

} // namespace

deviation measure(engine::executor& device, const fixture& reference) {
  std::vector<passage_scores> scores;
  scores.reserve(reference.passages.size());
  for (const passage& text : reference.passages) {
    scores.push_back(score(device, text));
  }
  return compare(reference, scores);
}

void check_within(const deviation& found, const deviation& bounds) {
  CHECK(found.worst < bounds.worst);
  CHECK(found.root_mean_square < bounds.root_mean_square);
}

} // namespace troupe::test

#include <cmath>
#include <deque>
#include <limits>

#include "engine/cuda/forward/device_sampler.hpp"
#include "engine/sampling/sampler.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

using engine::sampling_params;
using engine::scored_token;

constexpr float endless = std::numeric_limits<float>::infinity();

std::vector<sampling_params> varied_params(int vocabulary) {
  return {
      {.temperature = 0},
      {},
      {.temperature = 1e-30F},
      {.temperature = 2, .top_k = 1},
      {.temperature = 2, .top_k = 40},
      {.temperature = 50, .top_k = vocabulary * 2 / 3},
      {.temperature = 3, .top_k = 70, .top_p = 0.7F, .min_p = 0.1F},
      {.top_p = 0.3F},
      {.temperature = 1.5F, .min_p = 0.2F},
      {.logit_bias = {{0, 100}, {vocabulary - 1, 100}, {0, -1}}},
      {.repetition_penalty = 0.2F, .temperature = 0},
      {.presence_penalty = -5, .frequency_penalty = -3, .temperature = 0.5F},
      {.logit_bias = {{0, 4}}, .repetition_penalty = 0.5F, .frequency_penalty = -2},
  };
}

/// Rounding to bf16 leaves many ties. Some rows have what a broken model gives.
std::vector<float> varied_logits(workbench& bench, int rows, int vocabulary) {
  const int width = cuda::width_of(vocabulary);
  std::vector logits = bench.noise(rows, width);
  for (int row = 0; row < rows; ++row) {
    const std::span own(cuda::row_of(logits.data(), row, width), vocabulary);
    std::ranges::transform(own, own.begin(), [](float logit) { return 4 * logit; });
    own[bench.below(vocabulary)] = row % 3 == 0 ? std::nanf("") : -endless;
    if (row % 11 == 7) {
      own[bench.below(vocabulary)] = endless;
    } else if (row % 11 == 9) {
      std::ranges::fill(own, row % 2 == 0 ? -endless : 0.0F);
    }
  }
  return logits;
}

/// Allows every so many tokens.
class sparse_guide final : public engine::token_guide {
public:
  sparse_guide(int vocabulary, int stride) : mask_(engine::mask_words(vocabulary)) {
    for (int token = vocabulary - 1; token >= 0; token -= stride) {
      mask_[token / engine::tokens_per_mask_word] |= 1U << (token % engine::tokens_per_mask_word);
    }
  }

  engine::token_mask allowed_after(std::span<const engine::token_id> /*output*/) override {
    return mask_;
  }
  [[nodiscard]] bool has_given_up() const override { return false; }

private:
  std::vector<std::uint32_t> mask_;
};

void compare_scores(const scored_token& found, const scored_token& expected) {
  expect(found.logprob.has_value() == expected.logprob.has_value() &&
             found.alternatives.size() == expected.alternatives.size(),
         "a token has the scores that were asked for");
  expect_near(found.logprob.value_or(0), expected.logprob.value_or(0), float_tolerance, "a score");
  for (std::size_t place = 0; place < found.alternatives.size(); ++place) {
    expect_near(found.alternatives[place].token, expected.alternatives[place].token, 0,
                "an alternative");
    expect_near(found.alternatives[place].logprob, expected.alternatives[place].logprob,
                float_tolerance, "an alternative's score");
  }
}

/// Returns how many draws differ from the CPU's.
int check_vocabulary(const cuda::gpu& device, int vocabulary, int rows) {
  workbench bench(device, vocabulary);
  const int width = cuda::width_of(vocabulary);
  std::vector logits = varied_logits(bench, rows, vocabulary);
  std::vector<engine::token_id> history(30);
  std::ranges::generate(history, [&] { return bench.below(std::min(vocabulary, 20)); });
  const std::vector kinds = varied_params(vocabulary);
  std::vector<sampling_params> params(rows);
  std::vector<engine::readout> readouts;
  std::deque<sparse_guide> guides;
  for (std::uint32_t row = 0; std::cmp_less(row, rows); ++row) {
    params[row] = kinds[row % kinds.size()];
    params[row].seed = row;
    readouts.push_back({row, &params[row], history, 10});
    if (row % 2 == 1) {
      // The longest lists end a round early.
      readouts.back().top_logprobs = vocabulary < 200 ? row * 20 : row % 7;
    }
    if (row % 17 == 16) {
      readouts.back().given = bench.below(vocabulary);
    } else if (row % 5 == 3) {
      readouts.back().guide = &guides.emplace_back(vocabulary, row);
    }
  }

  cuda::allocations memory;
  cuda::device_sampler sampler(vocabulary, 10, memory);
  const std::span pinned = memory.pinned<float>(logits.size());
  std::ranges::copy(logits, pinned.begin());
  std::vector<scored_token> found;
  while (found.size() < readouts.size()) {
    const int count = sampler.begin(device, std::span(readouts).subspan(found.size()));
    device.upload(std::as_bytes(pinned.subspan(found.size() * width, count * width)),
                  sampler.logits());
    sampler.finish(device, found);
  }

  int differing = 0;
  for (const engine::readout& request : readouts) {
    const std::span own(cuda::row_of(logits.data(), request.row, width), vocabulary);
    const scored_token expected = engine::sampler().read(own, request);
    expect(
        request.guide == nullptr || (vocabulary - 1 - found[request.row].token) % request.row == 0,
        "a guided draw is of an allowed token");
    if (found[request.row].token == expected.token) {
      compare_scores(found[request.row], expected);
    } else {
      expect(request.sampling->temperature > 0 && !request.given, "the likeliest token is taken");
      ++differing;
    }
  }
  return differing;
}

} // namespace

// A random number that falls on the edge between two tokens may be rounded to either.
void check_sampling(const cuda::gpu& device) {
  const int differing = check_vocabulary(device, 2, 13) + check_vocabulary(device, 131, 143) +
                        check_vocabulary(device, 1000, 143) + check_vocabulary(device, 50'257, 13);
  expect(differing <= 2,
         "draws are those of the CPU, but " + std::to_string(differing) + " differ");
}

} // namespace troupe::test

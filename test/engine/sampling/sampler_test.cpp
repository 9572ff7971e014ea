#include "engine/sampling/sampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

std::vector<float> normal_logits(std::size_t size, float deviation, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> logits(size);
  std::ranges::generate(logits, [&] { return normal(random); });
  return logits;
}

/// One sampler serves all tests, so that anything it kept between calls would show.
scored_token read(std::vector<float> logits, const sampling_params& params, readout request = {}) {
  static sampler shared;
  request.sampling = &params;
  return shared.read(logits, request);
}

std::vector<std::size_t> likeliest_first(const std::vector<float>& logits) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t token) { return logits[token]; });
  return order;
}

/// Each token's probability by the book: sort, cut three times, normalize.
std::vector<double> reference(const std::vector<float>& logits, const sampling_params& params) {
  auto order = likeliest_first(logits);
  order.resize(std::min<std::size_t>(order.size(), params.top_k.value_or(order.size())));
  const auto weight = [&](std::size_t token) {
    return std::exp((double{logits[token]} - logits[order[0]]) / params.temperature);
  };
  double total = 0;
  for (const auto token : order) {
    total += weight(token);
  }
  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const auto token : order) {
    if (kept > 0 && (kept >= params.top_p * total || weight(token) < params.min_p)) {
      break;
    }
    probabilities[token] = weight(token);
    kept += weight(token);
  }
  for (auto& probability : probabilities) {
    probability /= kept;
  }
  return probabilities;
}

/// Pearson's test, five deviations out. Rare outcomes are pooled, and impossible ones never occur.
void check_counts(const std::vector<int>& counts, const std::vector<double>& probabilities) {
  const double draws = std::accumulate(counts.begin(), counts.end(), 0.0);
  double statistic = 0;
  double cells = 0;
  double expected = 0;
  double seen = 0;
  for (std::size_t outcome = 0; outcome < counts.size(); ++outcome) {
    REQUIRE((probabilities[outcome] > 0 || counts[outcome] == 0));
    expected += probabilities[outcome] * draws;
    seen += counts[outcome];
    if (expected >= 10) {
      statistic += (seen - expected) * (seen - expected) / expected;
      ++cells;
      expected = seen = 0;
    }
  }
  CHECK(statistic < cells + 5 * std::sqrt(2 * cells));
}

TEST_CASE("greedy takes the likeliest token, and the lowest id among equals") {
  const auto size = GENERATE(as<std::size_t>{}, 1, 63, 64, 65, 4097, 50257);
  auto logits = normal_logits(size, 3);
  const auto likeliest = std::ranges::max_element(logits) - logits.begin();
  CHECK(read(logits, {.temperature = 0}) ==
        scored_token{.token = static_cast<token_id>(likeliest)});
  for (const auto token : {size - 1, size / 2, size / 3}) {
    logits[token] = 100;
    CHECK(read(logits, {.temperature = 0}).token == static_cast<token_id>(token));
    CHECK(read(logits, {.top_k = 1}).token == static_cast<token_id>(token));
  }
}

TEST_CASE("draws follow the reference distribution") {
  auto params = GENERATE(values<sampling_params>({
      {},
      {.temperature = 0.3F},
      {.temperature = 50},
      {.top_k = 3},
      {.top_k = 40},
      {.top_k = 5000},
      {.top_p = 0.9F},
      {.temperature = 5, .top_p = 0.05F},
      {.top_p = 0},
      {.min_p = 0.1F},
      {.min_p = 1},
      {.top_p = 0.3F, .min_p = 0.01F},
      {.top_p = 0.95F, .min_p = 0.2F},
      {.temperature = 0.7F, .top_k = 20, .top_p = 0.8F, .min_p = 0.05F},
  }));
  CAPTURE(params.temperature, params.top_k.value_or(0), params.top_p, params.min_p);
  const auto logits = normal_logits(333, 1.5F);
  std::vector<int> counts(logits.size());
  for (params.seed = 0; params.seed < 30'000; ++params.seed) {
    ++counts.at(static_cast<std::size_t>(read(logits, params).token));
  }
  check_counts(counts, reference(logits, params));
}

TEST_CASE("neighbouring seeds, choices and positions draw independently") {
  const std::vector<float> logits(8);
  const std::vector<token_id> history(20'000);
  const auto draw = [&](std::array<std::uint32_t, 3> inputs) {
    const readout request{.history = std::span(history).first(inputs[2])};
    return static_cast<std::size_t>(
        read(logits, {.seed = inputs[0], .choice = inputs[1]}, request).token);
  };
  const auto varied = GENERATE(as<std::size_t>{}, 0, 1, 2);
  const auto other = GENERATE(as<std::size_t>{}, 0, 1, 2);
  std::vector<int> pairs(64);
  for (std::uint32_t value = 0; value < history.size(); value += 2) {
    std::array<std::uint32_t, 3> inputs{};
    inputs.at(varied) = value;
    const auto first = draw(inputs);
    ++inputs.at(other);
    ++pairs.at(first * 8 + draw(inputs));
  }
  check_counts(pairs, std::vector<double>(64, 1.0 / 64));
}

TEST_CASE("a draw is the same in any sampler, with or without log probabilities") {
  const auto logits = normal_logits(5000, 2);
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const sampling_params params{.top_k = 100, .top_p = 0.9F, .seed = seed};
    auto copy = logits;
    const auto token = sampler().read(copy, {.sampling = &params}).token;
    CHECK(read(logits, params, {.row = 7, .top_logprobs = 3}).token == token);
  }
}

// A stream may move between machines and releases, so these bits must not change by accident.
TEST_CASE("draws and log probabilities are the same on every machine") {
  std::vector<float> logits(5003);
  for (std::size_t token = 0; token < logits.size(); ++token) {
    logits[token] = static_cast<float>(token * 7919 % 1009) / 100;
  }
  const readout request{.top_logprobs = 0};
  CHECK(read(logits, {}, request) == scored_token{1690, -0x1.1b9b68p+3F});
  CHECK(read(logits, {.temperature = 0.7F, .top_p = 0.5F, .seed = 1}, request) ==
        scored_token{2117, -0x1.94a772p+2F});
  CHECK(read(logits, {.top_k = 40, .seed = 2, .choice = 3}, request) ==
        scored_token{3792, -0x1.8d9d36p+2F});
}

TEST_CASE("top_k keeps exactly k tokens among equals, and top_p all of them") {
  const std::vector<float> logits(200, 1.0F);
  std::set<token_id> by_count;
  std::set<token_id> by_mass;
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    by_count.insert(read(logits, {.top_k = 3, .seed = seed}).token);
    by_mass.insert(read(logits, {.top_p = 0.1F, .seed = seed}).token);
  }
  CHECK(by_count == std::set<token_id>{0, 1, 2});
  CHECK(by_mass.size() == logits.size());
}

TEST_CASE("bias and penalties act as their formulas say") {
  std::mt19937_64 random(GENERATE(range(0U, 100U)));
  const auto logits = normal_logits(12, 1, random());
  std::vector<token_id> history(16);
  std::ranges::generate(history, [&] { return static_cast<token_id>(random() % 12); });
  const std::uint32_t prompt_tokens = 6;
  const sampling_params params{
      .logit_bias = {{.token = 3, .bias = 1.5F}, {.token = 5, .bias = -100}},
      .repetition_penalty = random() % 2 == 0 ? 1.0F : 1.8F,
      .presence_penalty = static_cast<float>(random() % 3) - 1,
      .frequency_penalty = static_cast<float>(random() % 3) / 4,
  };

  auto adjusted = logits;
  adjusted[3] += 1.5F;
  adjusted[5] -= 100;
  for (token_id token = 0; token < 12; ++token) {
    auto& logit = adjusted[static_cast<std::size_t>(token)];
    if (std::ranges::count(history, token) > 0) {
      logit = logit > 0 ? logit / params.repetition_penalty : logit * params.repetition_penalty;
    }
    if (const auto count = std::count(history.begin() + prompt_tokens, history.end(), token)) {
      logit -= params.presence_penalty + static_cast<float>(count) * params.frequency_penalty;
    }
  }
  const readout request{.history = history, .prompt_tokens = prompt_tokens};
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    auto seeded = params;
    seeded.seed = seed;
    REQUIRE(read(logits, seeded, request) == read(adjusted, {.seed = seed}, request));
  }
}

TEST_CASE("log probabilities are the model's own, whatever the sampling") {
  const auto logits = normal_logits(GENERATE(as<std::size_t>{}, 3, 200, 50257), 4);
  const auto wanted = GENERATE(0U, 1U, 20U);
  const auto probabilities = reference(logits, {});
  const auto logprob = [&](std::size_t token) {
    return Approx(std::log(probabilities[token])).margin(2e-6).epsilon(0);
  };
  const sampling_params params{
      .logit_bias = {{.token = 2, .bias = 100}}, .temperature = 0.5F, .top_p = 0.5F};

  const auto drawn = read(logits, params, {.top_logprobs = wanted});
  CHECK(drawn.token == 2);
  CHECK(drawn.logprob.value_or(1) == logprob(2));
  REQUIRE(drawn.alternatives.size() == std::min<std::size_t>(wanted, logits.size()));
  const auto order = likeliest_first(logits);
  for (std::size_t place = 0; place < drawn.alternatives.size(); ++place) {
    CHECK(drawn.alternatives[place].token == static_cast<token_id>(order[place]));
    CHECK(drawn.alternatives[place].logprob == logprob(order[place]));
  }
  CHECK(read(logits, {}, {.given = 2, .top_logprobs = wanted}) == drawn);
  CHECK(read(logits, {}, {.given = 2}).logprob == drawn.logprob);
}

TEST_CASE("NaN and minus infinity are never drawn, and plus infinity always") {
  std::vector<float> logits(130, not_a_number);
  logits[64] = -infinity;
  logits[70] = -1e30F;
  const auto params = GENERATE(values<sampling_params>(
      {{}, {.temperature = 0}, {.top_k = 2}, {.top_k = 50}, {.top_p = 0.5F}}));
  CHECK(read(logits, params).token == 70);
  logits[129] = infinity;
  const auto drawn = read(logits, params, {.top_logprobs = 2});
  CHECK(drawn.token == 129);
  CHECK(drawn.alternatives == std::vector<token_logprob>{{129, 0}, {70, lowest_logprob}});
}

TEST_CASE("no logits or parameters give an id out of range or a log probability above 0") {
  const std::array odd{not_a_number, infinity, -infinity, 3e38F, -3e38F, 1e-44F,
                       0.0F,         1.0F,     -1.0F,     0.5F,  2.0F};
  std::mt19937_64 random(GENERATE(1U, 2U));
  const auto pick = [&] { return odd.at(random() % odd.size()); };
  const std::vector<token_id> history(3);
  for (int round = 0; round < 5000; ++round) {
    std::vector<float> logits(1 + random() % 200, pick());
    for (auto changes = random() % 4 * random() % 50; changes > 0; --changes) {
      logits[random() % logits.size()] = pick();
    }
    const sampling_params params{
        .logit_bias = {{.token = 0, .bias = pick()}},
        .repetition_penalty = pick(),
        .presence_penalty = pick(),
        .frequency_penalty = pick(),
        .temperature = pick(),
        .top_k = random() % 2 * (random() % 100),
        .top_p = pick(),
        .min_p = pick(),
        .seed = random(),
    };
    const auto drawn = read(logits, params, {.history = history, .top_logprobs = random() % 5});
    auto all = drawn.alternatives;
    all.push_back({drawn.token, drawn.logprob.value_or(1)});
    REQUIRE(std::ranges::all_of(all, [&](const token_logprob& entry) {
      return static_cast<std::size_t>(entry.token) < logits.size() && entry.logprob <= 0 &&
             entry.logprob >= lowest_logprob;
    }));
  }
}

} // namespace
} // namespace troupe::engine

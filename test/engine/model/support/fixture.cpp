#include "test/engine/model/support/fixture.hpp"

#include <algorithm>
#include <cmath>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "test/support/models.hpp"

namespace troupe::test {
namespace {

using nlohmann::json;

passage read_passage(const json& stored) {
  passage text{.tokens = stored.at("tokens")};
  for (const float logprob : stored.at("logprobs")) {
    text.expected.push_back(
        {.token = text.tokens.at(text.expected.size() + 1), .logprob = logprob});
  }
  for (const json& likeliest : stored.at("likeliest")) {
    auto& alternatives = text.expected.at(likeliest.at("position")).alternatives;
    for (std::size_t rank = 0; rank < likeliest.at("tokens").size(); ++rank) {
      alternatives.push_back({likeliest["tokens"][rank], likeliest["logprobs"][rank]});
    }
  }
  return text;
}

void add_errors(const engine::scored_token& expected, const engine::scored_token& computed,
                std::vector<double>& errors) {
  errors.push_back(computed.token == expected.token
                       ? computed.logprob.value() - expected.logprob.value()
                       : INFINITY);
  for (const engine::token_logprob& wanted : expected.alternatives) {
    const auto found =
        std::ranges::find(computed.alternatives, wanted.token, &engine::token_logprob::token);
    errors.push_back(found == computed.alternatives.end() ? INFINITY
                                                          : found->logprob - wanted.logprob);
  }
}

} // namespace

fixture read_fixture(const std::string& name) {
  std::ifstream file(TROUPE_SOURCE_DIR "/test/reference/logprobs/" + name + ".json");
  if (!file) {
    FAIL("there is no fixture for " << name << "; run test/reference/write_logprobs.py");
  }
  const json stored = json::parse(file);
  fixture reference{.perplexity = stored.at("perplexity")};
  reference.source.folder = stored.contains("real") ? real_model(stored["real"].get<std::string>())
                                                    : tiny_model(stored["tiny"].get<std::string>());
  if (stored.contains("adapter")) {
    reference.source.adapter = tiny_model(stored["adapter"].get<std::string>());
  }
  for (const json& text : stored.at("passages")) {
    reference.passages.push_back(read_passage(text));
  }
  return reference;
}

std::vector<std::string> tiny_fixture_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(tiny_model("llama").parent_path())) {
    if (entry.is_directory()) {
      names.push_back(entry.path().filename());
    }
  }
  std::ranges::sort(names);
  return names;
}

deviation compare(const fixture& reference, const std::vector<passage_scores>& computed) {
  REQUIRE(computed.size() == reference.passages.size());
  std::vector<double> errors;
  double surprise = 0;
  double tokens = 0;
  for (std::size_t index = 0; index < computed.size(); ++index) {
    const passage_scores& expected = reference.passages[index].expected;
    REQUIRE(computed[index].size() == expected.size());
    for (std::size_t position = 0; position < expected.size(); ++position) {
      add_errors(expected[position], computed[index][position], errors);
      surprise -= computed[index][position].logprob.value();
      ++tokens;
    }
  }
  deviation found{.perplexity = std::exp(surprise / tokens)};
  double squares = 0;
  for (const double error : errors) {
    found.worst = std::isnan(error) ? INFINITY : std::max(found.worst, std::abs(error));
    squares += error * error;
  }
  found.root_mean_square = std::sqrt(squares / static_cast<double>(errors.size()));
  return found;
}

} // namespace troupe::test

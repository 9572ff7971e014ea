#include "engine/model/families/rotary.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/model/families/family.hpp"

namespace troupe::engine {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

/// theta^(-2i / head_size), rounded at each step as transformers does it in floats.
std::vector<float> plain_frequencies(double theta, std::uint32_t head_size) {
  std::vector<float> frequencies;
  for (std::uint32_t dimension = 0; dimension < head_size; dimension += 2) {
    const float exponent = static_cast<float>(dimension) / static_cast<float>(head_size);
    frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }
  return frequencies;
}

double required(const settings& rope, std::string_view key) {
  const auto value = rope.positive(key);
  if (!value) {
    rope.refuse(key, "this kind of rope scaling needs it");
  }
  return *value;
}

/// Goes from the frequency as it is, at a `share` of 0, to the frequency over `factor`, at 1.
float slowed(float frequency, double factor, double share) {
  const double clamped = std::clamp(share, 0.0, 1.0);
  return static_cast<float>(frequency * (1 - clamped) + frequency / factor * clamped);
}

void scale_linearly(const settings& rope, rotary_positions& rotary) {
  const double factor = required(rope, "factor");
  for (float& frequency : rotary.inverse_frequencies) {
    frequency = slowed(frequency, factor, 1);
  }
}

/// Slows the dimensions that turn fewer than `low` times in the trained context, keeps those that
/// turn more than `high` times, and blends between.
void scale_as_llama3(const settings& rope, double trained_context, rotary_positions& rotary) {
  const double factor = required(rope, "factor");
  const double low = required(rope, "low_freq_factor");
  const double high = required(rope, "high_freq_factor");
  if (high < low) {
    rope.refuse("high_freq_factor", "it must not be below low_freq_factor");
  }
  for (float& frequency : rotary.inverse_frequencies) {
    const double turns = trained_context * frequency / full_turn;
    frequency = slowed(frequency, factor, turns >= high ? 0 : (high - turns) / (high - low));
  }
}

/// transformers reads 0 as unset in YaRN's optional fields.
std::optional<double> unless_zero(const settings& rope, std::string_view key) {
  return rope.is_set(key) ? rope.positive(key) : std::nullopt;
}

double yarn_magnitude(const settings& rope, double factor) {
  const auto growth = [&](double weight) {
    return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
  };
  const auto weight = unless_zero(rope, "mscale");
  const auto common_weight = unless_zero(rope, "mscale_all_dim");
  return rope.positive("attention_factor")
      .value_or(weight && common_weight ? growth(*weight) / growth(*common_weight) : growth(1));
}

/// Like Llama 3's, but the blend is linear in the dimension instead of in its turns.
void scale_as_yarn(const settings& rope, double theta, double trained_context, double factor,
                   rotary_positions& rotary) {
  const auto pairs = static_cast<double>(rotary.inverse_frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(trained_context / (turns * full_turn)) / std::log(theta);
  };
  double first = pair_that_turns(unless_zero(rope, "beta_fast").value_or(32));
  double last = pair_that_turns(unless_zero(rope, "beta_slow").value_or(1));
  if (rope.flag("truncate").value_or(true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const double ramp = last == first ? 0.001 : last - first;
  double pair = 0;
  for (float& frequency : rotary.inverse_frequencies) {
    frequency = slowed(frequency, factor, (pair - first) / ramp);
    ++pair;
  }
  rotary.magnitude = static_cast<float>(yarn_magnitude(rope, factor));
}

void refuse_other_rotations(const settings& place) {
  if (place.number("partial_rotary_factor").value_or(1) != 1) {
    place.refuse("partial_rotary_factor", "only the rotation of whole heads is supported");
  }
  place.refuse_if_set({"rope_interleaved", "mrope_section", "llama_4_scaling_beta",
                       "full_attention", "sliding_attention"},
                      "that kind of rotary embedding is not supported");
}

double theta_of(const settings& config, const settings& rope) {
  const settings& place = rope.mentions("rope_theta") ? rope : config;
  place.refuse_if_null({"rope_theta"});
  if (!place.mentions("rope_theta") && config.section("rope_parameters").mentions("rope_theta")) {
    config.refuse("rope_scaling", "it hides the rope_theta in rope_parameters; merge the two");
  }
  const double theta = place.number("rope_theta").value_or(10'000);
  if (theta <= 1) {
    place.refuse("rope_theta", "it must be above 1");
  }
  return theta;
}

} // namespace

void read_rotary(const settings& config, architecture& shape) {
  const settings rope =
      config.section(config.is_set("rope_scaling") ? "rope_scaling" : "rope_parameters");
  refuse_other_rotations(config);
  refuse_other_rotations(rope);
  const double theta = theta_of(config, rope);
  constexpr std::string_view trained_key = "original_max_position_embeddings";
  const double trained_context = (config.is_set(trained_key) ? config : rope)
                                     .whole(trained_key, 1, size_limit::context)
                                     .value_or(shape.max_context);

  rotary_positions rotary{.inverse_frequencies = plain_frequencies(theta, shape.head_size)};
  const std::string_view kind_key = rope.is_set("rope_type") ? "rope_type" : "type";
  const std::string kind = rope.text(kind_key).value_or("default");
  if (kind == "linear") {
    scale_linearly(rope, rotary);
  } else if (kind == "llama3") {
    scale_as_llama3(rope, trained_context, rotary);
  } else if (kind == "yarn") {
    const double factor = rope.positive("factor").value_or(shape.max_context / trained_context);
    scale_as_yarn(rope, theta, trained_context, factor, rotary);
    shape.max_context = static_cast<std::uint32_t>(
        std::clamp<double>(trained_context * factor, shape.max_context, size_limit::context));
  } else if (kind != "default" || (rope.is_set("factor") && !rope.is_set(kind_key))) {
    rope.refuse(kind_key, "the supported kinds are default, linear, llama3 and yarn");
  }
  shape.rotary = std::move(rotary);
}

} // namespace troupe::engine

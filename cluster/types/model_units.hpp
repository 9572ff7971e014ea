#pragma once

#include <cstdint>
#include <string>

#include "engine/types/step_costs.hpp"

namespace troupe::cluster {

/// What an endpoint's reference replica does in a minute.
inline constexpr double reference_units_per_minute = 100;

/// All that the price of a request depends on. That of several is the sum.
struct token_work {
  std::uint64_t uncached_input = 0;
  std::uint64_t cached_input = 0;
  std::uint64_t output = 0;
  /// Tokens computed, each times its context.
  double prefill_attention = 0;
  double decode_attention = 0;
  /// What an encoder makes of images and the like.
  std::uint64_t media = 0;

  token_work& operator+=(const token_work& more) {
    uncached_input += more.uncached_input;
    cached_input += more.cached_input;
    output += more.output;
    prefill_attention += more.prefill_attention;
    decode_attention += more.decode_attention;
    media += more.media;
    return *this;
  }

  bool operator==(const token_work&) const = default;
};

/// In model units, or in seconds if that is what the prices were in.
struct work_cost {
  double prefill = 0;
  double decode = 0;

  [[nodiscard]] double total() const { return prefill + decode; }

  work_cost& operator+=(const work_cost& more) {
    prefill += more.prefill;
    decode += more.decode;
    return *this;
  }

  [[nodiscard]] work_cost operator*(double factor) const {
    return {prefill * factor, decode * factor};
  }

  bool operator==(const work_cost&) const = default;
};

/// What each part of `token_work` costs.
struct price_list {
  double uncached_input = 0;
  double cached_input = 0;
  double output = 0;
  double prefill_attention = 0;
  double decode_attention = 0;
  double media = 0;

  [[nodiscard]] work_cost of(const token_work& work) const {
    return {.prefill = (uncached_input * static_cast<double>(work.uncached_input)) +
                       (cached_input * static_cast<double>(work.cached_input)) +
                       (prefill_attention * work.prefill_attention) +
                       (media * static_cast<double>(work.media)),
            .decode = (output * static_cast<double>(work.output)) +
                      (decode_attention * work.decode_attention)};
  }

  bool operator==(const price_list&) const = default;
};

/// What an endpoint's model units are measured by. Only an operator changes it.
struct reference_replica {
  /// Which replica that was, and on what, for a person.
  std::string origin;
  engine::step_costs costs;
  price_list prices;

  bool operator==(const reference_replica&) const = default;
};

struct latency_targets {
  double first_token_seconds = 0;
  /// The mean gap between an answer's tokens.
  double token_seconds = 0;

  bool operator==(const latency_targets&) const = default;
};

} // namespace troupe::cluster

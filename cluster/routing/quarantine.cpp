#include "cluster/routing/quarantine.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace troupe::cluster {
namespace {

/// Unlike `std::hash`, it gives the same on every build.
class input_hasher {
public:
  void add(std::uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15U;
    state_ ^= state_ >> 29U;
  }

  void add_real(float value) { add(std::bit_cast<std::uint32_t>(value)); }

  template <class Range>
  void add_each(const Range& values) {
    add(values.size());
    for (const auto value : values) {
      add(static_cast<std::uint32_t>(value));
    }
  }

  void add_bytes(std::string_view bytes) {
    add(bytes.size());
    for (std::size_t start = 0; start < bytes.size(); start += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[start], std::min(sizeof(word), bytes.size() - start));
      add(word);
    }
  }

  void add_settings(const engine::sequence_request& sequence) {
    const engine::sampling_params& sampling = sequence.sampling;
    for (const float value :
         {sampling.repetition_penalty, sampling.presence_penalty, sampling.frequency_penalty,
          sampling.temperature, sampling.top_p, sampling.min_p}) {
      add_real(value);
    }
    for (const engine::token_bias& entry : sampling.logit_bias) {
      add(entry.token);
      add_real(entry.bias);
    }
    add(sampling.top_k.value_or(0));
    add(sequence.max_tokens);
    add(sequence.top_logprobs ? *sequence.top_logprobs + 1 : 0);
    add(sequence.score_prompt ? 1 : 0);
    add_each(sequence.end_tokens);
    // Releases that know no grammars must get the same fingerprint for a request without one.
    if (!sequence.grammar.empty()) {
      add_bytes(sequence.grammar);
    }
  }

  [[nodiscard]] input_fingerprint result() const { return input_fingerprint{state_}; }

private:
  std::uint64_t state_ = 1;
};

} // namespace

input_fingerprint fingerprint_of(std::string_view endpoint, std::uint64_t revision,
                                 std::span<const engine::sequence_request> sequences) {
  input_hasher hash;
  hash.add_each(endpoint);
  hash.add(revision);
  hash.add(sequences.size());
  const engine::sequence_request* previous = nullptr;
  for (const engine::sequence_request& sequence : sequences) {
    if (sequence.job) {
      hash.add_bytes(sequence.job->payload);
    } else if (previous == nullptr || previous->prompt != sequence.prompt) {
      // The choices of one prompt differ in nothing that is hashed.
      hash.add_each(sequence.prompt);
      hash.add_settings(sequence);
    }
    previous = &sequence;
  }
  return hash.result();
}

void quarantine::blame(input_fingerprint input, time_point now) {
  add(input, {now + quarantine_time, true});
}

void quarantine::learn(std::span<const quarantined_input> inputs, time_point now) {
  for (const quarantined_input& each : inputs) {
    if (!time_left(each.input, now)) {
      add(each.input,
          {now + std::min<duration>(std::chrono::seconds(each.seconds_left), quarantine_time)});
    }
  }
}

std::optional<std::chrono::seconds> quarantine::time_left(input_fingerprint input,
                                                          time_point now) const {
  const auto found = terms_.find(input);
  if (found == terms_.end() || found->second.until <= now) {
    return std::nullopt;
  }
  return std::chrono::ceil<std::chrono::seconds>(found->second.until - now);
}

std::vector<quarantined_input> quarantine::own_inputs(time_point now) const {
  std::vector<quarantined_input> inputs;
  for (const auto& [input, each] : terms_) {
    if (const auto left = time_left(input, now); left && each.is_own) {
      inputs.push_back({input, static_cast<std::uint32_t>(left->count())});
    }
  }
  return inputs;
}

void quarantine::add(input_fingerprint input, term next) {
  terms_[input] = next;
  if (terms_.size() > max_quarantined_inputs) {
    terms_.erase(
        std::ranges::min_element(terms_, {}, [](const auto& entry) { return entry.second.until; }));
  }
}

} // namespace troupe::cluster

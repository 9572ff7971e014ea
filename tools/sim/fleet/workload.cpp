#include "tools/sim/fleet/workload.hpp"

#include <algorithm>
#include <random>
#include <span>
#include <unordered_map>
#include <utility>

namespace troupe::tools::sim {

void spread_arrivals(trace& coarse) {
  seconds tick{};
  for (std::span rest(coarse.requests); !rest.empty();) {
    const seconds start = rest.front().arrival;
    const auto later = std::ranges::upper_bound(rest, start, {}, &trace_request::arrival);
    if (later != rest.end()) {
      tick = later->arrival - start;
    }
    const auto count = static_cast<std::size_t>(later - rest.begin());
    for (std::size_t index = 0; index < count; ++index) {
      rest[index].arrival += tick * static_cast<double>(index) / static_cast<double>(count);
    }
    rest = rest.subspan(count);
  }
}

workload::workload(trace original, std::uint32_t seed)
    : trace_(std::move(original)), first_token_(std::mt19937(seed)()) {
  std::unordered_map<std::uint64_t, std::uint64_t> numbers;
  double gaps = 0;
  seconds latest{};
  for (trace_request& request : trace_.requests) {
    for (std::uint64_t& id : request.block_ids) {
      id = numbers.try_emplace(id, numbers.size()).first->second;
    }
    answer_tokens_.push_back(request.output_tokens);
    gaps += request.arrival > latest ? 1 : 0;
    latest = request.arrival;
  }
  distinct_blocks_ = numbers.size();
  // One mean gap lies between two passes.
  if (gaps > 0) {
    period_ = latest + latest / gaps;
  }
}

seconds workload::arrival(std::uint64_t number) const {
  const std::uint64_t pass = number / size();
  return static_cast<double>(pass) * period_ + shape(number).arrival;
}

// Each of the trace's blocks repeats a token of its own, and so does each prompt's unnamed rest.
engine::sequence_request workload::sequence(std::uint64_t number, std::uint32_t context) const {
  const trace_request& request = shape(number);
  const std::size_t length = request.input_tokens;
  const std::uint64_t first = first_token_ + (number / size() * (distinct_blocks_ + size()));
  std::vector<engine::token_id> prompt;
  prompt.reserve(length + engine::block_tokens);
  for (std::size_t block = 0; block < request.block_ids.size(); ++block) {
    const auto end = static_cast<std::size_t>(static_cast<double>(block + 1) * trace_.block_tokens);
    prompt.resize(std::min(end, length), ordinary_token(first + request.block_ids[block]));
  }
  prompt.resize(length, ordinary_token(first + distinct_blocks_ + (number % size())));
  return {.prompt = std::move(prompt),
          .sampling = {.seed = number},
          .max_tokens = context - request.input_tokens,
          .end_tokens = {end_token}};
}

} // namespace troupe::tools::sim

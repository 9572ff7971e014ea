#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/types/sequence.hpp"
#include "tools/sim/fleet/model.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools::sim {

/// Spreads the requests of each timestamp evenly up to the next one, for a trace whose clock was
/// coarse. Those of the last get as long as those before them.
void spread_arrivals(trace& coarse);

/// A trace's requests as a worker would get them, over and over. They are numbered from 0 through
/// all passes, and no two passes share a prefix.
class workload {
public:
  /// The seed changes the tokens, and so every hash, but not what prompts share.
  workload(trace original, std::uint32_t seed);

  /// Of one pass.
  [[nodiscard]] std::size_t size() const { return trace_.requests.size(); }
  /// From the start of one pass to that of the next, at the trace's own speed.
  [[nodiscard]] seconds period() const { return period_; }

  [[nodiscard]] const trace_request& shape(std::uint64_t number) const {
    return trace_.requests[number % size()];
  }
  [[nodiscard]] seconds arrival(std::uint64_t number) const;
  /// It may fill `context`, which is longer than its prompt, and says nothing of its answer.
  [[nodiscard]] engine::sequence_request sequence(std::uint64_t number,
                                                  std::uint32_t context) const;
  /// Ends each answer at the trace's length. It must not outlive this.
  [[nodiscard]] model answering_model() const { return model(answer_tokens_); }

private:
  /// Its block ids count from 0.
  trace trace_;
  std::uint64_t distinct_blocks_ = 0;
  std::vector<std::uint32_t> answer_tokens_;
  seconds period_{1};
  std::uint64_t first_token_;
};

} // namespace troupe::tools::sim

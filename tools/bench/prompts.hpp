#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tools/bench/options.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

/// The prompt of the workload's request `index`, as numbers below `choices`. Two prompts agree
/// where their block ids do, and otherwise only by chance.
std::vector<std::uint32_t> draw_prompt(const trace& workload, std::size_t index, std::uint64_t seed,
                                       std::uint32_t choices);

/// The JSON of that request: streamed, greedy, and of exactly its output length. Throws
/// `usage_error`.
std::string request_body(const request_options& options, const trace& workload, std::size_t index,
                         std::uint64_t seed);

} // namespace troupe::tools

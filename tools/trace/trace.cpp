#include "tools/trace/trace.hpp"

#include <algorithm>
#include <cmath>

#include "tools/trace/formats.hpp"
#include "tools/trace/line_reader.hpp"

namespace troupe::tools {
namespace {

std::uint32_t scale_length(std::uint32_t tokens, double factor) {
  return static_cast<std::uint32_t>(
      std::clamp<double>(std::round(tokens * factor), 1, longest_sequence));
}

void fit_to_context(trace_request& request, std::uint32_t context) {
  const std::uint32_t kept_for_answer = std::min(request.output_tokens, context / 2);
  request.input_tokens = std::min(request.input_tokens, context - kept_for_answer);
  request.output_tokens = std::min(request.output_tokens, context - request.input_tokens);
}

void normalize(trace& read) {
  std::ranges::stable_sort(read.requests, {}, &trace_request::arrival);
  const seconds start = read.requests.front().arrival;
  for (auto& request : read.requests) {
    request.arrival -= start;
    // Real traces record the odd empty request, which no server takes.
    request.input_tokens = std::max(request.input_tokens, 1U);
    request.output_tokens = std::max(request.output_tokens, 1U);
  }
}

} // namespace

double rate_series::expected_requests() const {
  double total = 0;
  for (const entry& each : windows) {
    total += each.requests_per_second * window.count();
  }
  return total;
}

traffic read_traffic(const std::filesystem::path& file) {
  line_reader lines(file);
  if (!lines.advance()) {
    lines.reject_file("is empty");
  }
  traffic read = lines.line().starts_with('{') ? read_mooncake_jsonl(lines) : read_csv(lines);
  auto* const listed = std::get_if<trace>(&read);
  if (listed != nullptr ? listed->requests.empty()
                        : std::get<rate_series>(read).expected_requests() == 0) {
    lines.reject_file("has no requests");
  }
  if (listed != nullptr) {
    normalize(*listed);
  }
  return read;
}

trace scale_trace(trace original, const trace_scaling& scaling) {
  original.block_tokens *= scaling.input;
  for (auto& request : original.requests) {
    request.arrival *= scaling.time;
    request.input_tokens = scale_length(request.input_tokens, scaling.input);
    request.output_tokens = scale_length(request.output_tokens, scaling.output);
    if (scaling.max_context) {
      fit_to_context(request, *scaling.max_context);
    }
  }
  return original;
}

} // namespace troupe::tools

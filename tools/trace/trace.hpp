#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <variant>
#include <vector>

namespace troupe::tools {

using seconds = std::chrono::duration<double>;

/// The most tokens that a prompt or an answer may have.
inline constexpr std::uint32_t longest_sequence = 1U << 24U;

struct trace_request {
  /// Since the first request.
  seconds arrival{};
  std::uint32_t input_tokens = 0;
  std::uint32_t output_tokens = 0;
  /// Names the prompt's leading blocks: equal ids mean equal tokens. The last may be partly used,
  /// and tokens past it are shared with no other request.
  std::vector<std::uint64_t> block_ids;
};

/// The shape of some traffic, without its text.
struct trace {
  /// In order of arrival, and at least one. Each has at least one token in and one out.
  std::vector<trace_request> requests;
  /// Block i starts at token floor(i * block_tokens). Scaling makes it fractional.
  double block_tokens = 1;
};

/// How the rate of requests changed, with nothing about any one of them.
struct rate_series {
  struct entry {
    /// Since the first window.
    seconds start{};
    double requests_per_second = 0;
  };

  /// How long each rate lasts. Nothing arrives in the gaps.
  seconds window{};
  /// In order of time.
  std::vector<entry> windows;

  [[nodiscard]] double expected_requests() const;
};

using traffic = std::variant<trace, rate_series>;

/// One line for the user that names the file, the line, the value and the way out.
class trace_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Reads a file with at least one request, gzipped or not, and tells its format by its content.
/// Throws `trace_error`.
traffic read_traffic(const std::filesystem::path& file);

/// Fits a trace to a smaller or larger server, keeping which prompts share what part.
struct trace_scaling {
  /// Multiplies the time between arrivals.
  double time = 1;
  double input = 1;
  double output = 1;
  /// At least 2. A longer request loses the end of its prompt, and the end of its answer if that
  /// would take over half.
  std::optional<std::uint32_t> max_context;
};

trace scale_trace(trace original, const trace_scaling& scaling);

} // namespace troupe::tools

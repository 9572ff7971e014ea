#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/flags/usage_error.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

inline constexpr std::uint32_t most_requests = 10'000'000;

enum class prompt_kind {
  /// Token ids to /completions, so that lengths are exact.
  ids,
  /// Words of one token each to /completions.
  text,
  /// The same words to /chat/completions, where the template adds some tokens.
  chat,
};

/// Where requests go.
struct target_options {
  /// Of the route itself.
  std::string url;
  std::string api_key;
  /// For one whole request.
  seconds timeout{600};
};

/// What requests say.
struct request_options {
  std::string model;
  prompt_kind prompts = prompt_kind::ids;
  /// In common vocabularies the default range holds ordinary pieces of words, and no control token.
  std::uint32_t lowest_token = 1000;
  std::uint32_t highest_token = 9999;
  /// A JSON object to merge into each request.
  std::string extra_body = "{}";
};

/// How many requests there are, how long, and when. With neither a concurrency nor a rate, they
/// arrive as the trace says.
struct workload_options {
  std::optional<std::uint32_t> concurrency;
  std::optional<double> requests_per_second;
  std::optional<std::filesystem::path> trace_file;
  trace_scaling scaling;
  /// Absent for the whole trace.
  std::optional<std::uint32_t> requests;
  /// Multiplies the rates of a trace that has only rates.
  std::optional<double> rate_scale;
  // For requests that no trace describes.
  std::optional<std::uint32_t> input_tokens;
  std::optional<std::uint32_t> output_tokens;
  std::optional<std::uint32_t> shared_prefix_tokens;
};

struct bench_options {
  target_options target;
  request_options request;
  workload_options workload;
  std::uint32_t seed = 0;
  std::uint32_t warm_up_requests = 1;
  bool json = false;
  bool quiet = false;
  bool dry_run = false;
};

/// Absent if the arguments asked for help, which has then been printed. Throws `usage_error`.
std::optional<bench_options> parse_bench_options(const std::vector<std::string>& arguments);

} // namespace troupe::tools

#include "tools/bench/options.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <random>

#include "tools/flags/flag_group.hpp"
#include "transport/curl/url.hpp"

namespace troupe::tools {
namespace {

constexpr std::uint32_t most_concurrency = 100'000;
constexpr std::uint32_t default_requests_per_stream = 8;
constexpr std::uint32_t default_requests_at_a_rate = 100;

auto store_in(std::string& target) {
  return [&target](const std::string& value) { target = value; };
}

void add_server_flags(flag_group flags, bench_options& options) {
  flags
      .text("--url", "URL", store_in(options.target.url),
            "Such as http://127.0.0.1:8000, with or without /v1")
      ->required();
  flags.text("--model", "NAME", store_in(options.request.model), "The model's name on that server")
      ->required();
  flags.text("--api-key", "KEY", store_in(options.target.api_key), "Sent as a bearer token")
      ->envname("TROUPE_API_KEY");
  flags.positive("--timeout", options.target.timeout, "Seconds that one request may take (600)");
}

void add_workload_flags(flag_group flags, workload_options& workload) {
  auto* concurrency = flags.count("--concurrency", workload.concurrency, 1, most_concurrency,
                                  "Keep N requests running (1)");
  flags.positive("--rate", workload.requests_per_second, "Or: X Poisson arrivals a second")
      ->excludes(concurrency);
  flags.count("--requests", workload.requests, 1, most_requests,
              "How many (8 per stream; 100 at a rate; all of a trace)");
  flags.count("--input-tokens", workload.input_tokens, 1, longest_sequence, "In each prompt (512)");
  flags.count("--output-tokens", workload.output_tokens, 1, longest_sequence,
              "In each answer (64)");
  flags.count("--shared-prefix", workload.shared_prefix_tokens, 0, longest_sequence,
              "Tokens that all prompts start with (0)");

  const auto take_trace = [&workload](const std::string& file) { workload.trace_file = file; };
  auto* trace = flags.text("--trace", "FILE", take_trace,
                           "Replay requests (Azure CSV, Mooncake JSONL) or rates (CSV)");
  auto& scaling = workload.scaling;
  flags.positive("--time-scale", scaling.time, "Multiplies the time between its arrivals (1)")
      ->needs(trace)
      ->excludes("--rate", "--concurrency");
  flags
      .positive("--rate-scale", workload.rate_scale,
                "Multiplies its rates, if it has only rates (1)")
      ->needs(trace);
  add_length_flags(flags, scaling, trace);
}

prompt_kind parse_prompt_kind(std::string_view name) {
  if (name == "ids") {
    return prompt_kind::ids;
  }
  if (name == "text") {
    return prompt_kind::text;
  }
  if (name == "chat") {
    return prompt_kind::chat;
  }
  throw usage_error(fmt::format("--prompts is '{}', but must be ids, text or chat", name));
}

void add_request_flags(flag_group flags, request_options& request) {
  const auto take_kind = [&request](const std::string& name) {
    request.prompts = parse_prompt_kind(name);
  };
  const auto take_range = [&request](std::string_view range) {
    const auto colon = range.find(':');
    if (colon == std::string_view::npos) {
      throw usage_error(fmt::format("--token-range is '{}', but must be like 1000:9999", range));
    }
    constexpr std::uint32_t highest = std::numeric_limits<std::int32_t>::max();
    request.lowest_token = parse_number("--token-range's MIN", range.substr(0, colon), 0U, highest);
    request.highest_token =
        parse_number("--token-range's MAX", range.substr(colon + 1), request.lowest_token, highest);
  };
  flags.text("--prompts", "ids|text|chat", take_kind,
             "Token ids, or words for a server that takes none (ids)");
  flags.text("--token-range", "MIN:MAX", take_range,
             "The ids that prompts are drawn from (1000:9999)");
  flags.text("--extra-body", "JSON", store_in(request.extra_body),
             "Fields to add to each request; null removes one");
}

void add_run_flags(flag_group flags, bench_options& options) {
  flags.count("--seed", options.seed, 0, std::numeric_limits<std::uint32_t>::max(),
              "Of prompts and arrivals (new for each run)");
  flags.count("--warm-up", options.warm_up_requests, 0, most_requests,
              "Unmeasured requests to send first (1)");
  flags.toggle("--json", options.json, "Report as JSON");
  flags.toggle("--quiet", options.quiet, "Show no progress");
  flags.toggle("--dry-run", options.dry_run, "Describe the workload and send nothing");
}

/// Takes a bare host, an OpenAI base URL or the URL of either route.
std::string route_url(const std::string& given, prompt_kind prompts) {
  std::string base = given.find("://") == std::string::npos ? "http://" + given : given;
  for (const std::string_view ending : {"/", "/chat/completions", "/completions"}) {
    if (base.ends_with(ending)) {
      base.resize(base.size() - ending.size());
    }
  }
  const auto parsed = transport::parse_http_url(base);
  if (!parsed || base.find_first_of("?#") != std::string::npos) {
    throw usage_error(fmt::format("--url is '{}', but must be like http://127.0.0.1:8000", given));
  }
  if (parsed->path == "/") {
    base += "/v1";
  }
  return base + (prompts == prompt_kind::chat ? "/chat/completions" : "/completions");
}

void complete_workload(workload_options& workload) {
  if (workload.trace_file) {
    return;
  }
  if (workload.requests_per_second) {
    workload.requests = workload.requests.value_or(default_requests_at_a_rate);
    return;
  }
  workload.concurrency = workload.concurrency.value_or(1);
  workload.requests =
      workload.requests.value_or(default_requests_per_stream * *workload.concurrency);
}

} // namespace

std::optional<bench_options> parse_bench_options(const std::vector<std::string>& arguments) {
  // With a fixed seed, a second run would find all its prompts in the server's cache.
  bench_options options{.seed = std::random_device()()};
  CLI::App app("Measures the speed of any OpenAI-compatible server.", "troupe bench");
  add_server_flags({app, "Server"}, options);
  add_workload_flags({app, "Workload"}, options.workload);
  add_request_flags({app, "Requests"}, options.request);
  add_run_flags({app, "Run"}, options);
  if (!parse_or_help(app, arguments)) {
    return std::nullopt;
  }
  if (std::ranges::any_of(options.target.api_key, [](unsigned char byte) { return byte < ' '; })) {
    throw usage_error("--api-key has a control character in it, such as a line break");
  }
  options.target.url = route_url(options.target.url, options.request.prompts);
  complete_workload(options.workload);
  return options;
}

} // namespace troupe::tools

#include "transport/outside/warm_up.hpp"

#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::transport::outside {
namespace {

/// Returns what was reported on the way.
engine::engine_report run_until_idle(call_table& calls) {
  engine::engine_report all;
  while (!calls.pulse().is_idle) {
    if (auto report = calls.advance()) {
      all.updates.insert(all.updates.end(), report->updates.begin(), report->updates.end());
      all.costs = report->costs ? report->costs : all.costs;
    }
  }
  return all;
}

std::string_view advice_for(int status, const engine_plan& plan) {
  if (!plan.address.is_remote) {
    return "set `probe` to a request that it answers";
  }
  return status == 401 || status == 403
             ? "check `key_env` and its variable"
             : "check `url`, or set `probe` to a request that it answers";
}

/// No two have a prefix in common.
engine::sequence_request made_up_job(std::uint32_t number, std::uint32_t words,
                                     std::uint32_t max_tokens) {
  std::string prompt = std::to_string(number);
  for (std::uint32_t word = 0; word < words; ++word) {
    prompt += " and";
  }
  const passed_job job{.route = "/completions",
                       .body = fmt::format(R"({{"prompt":"{}","max_tokens":{},"ignore_eos":true}})",
                                           prompt, max_tokens)};
  return {.job = engine::opaque_job{to_payload(job), words + 1}};
}

} // namespace

void await_first_answer(call_table& calls, const engine_plan& plan, local_server* server) {
  using namespace std::chrono_literals;
  constexpr int most_errors = 20;
  constexpr auto first_patience = 15s;
  const auto began = std::chrono::steady_clock::now();
  std::chrono::seconds patience = first_patience;
  for (int errors = 0;;) {
    calls.probe(engine::sequence_id{});
    const engine::sequence_end end = *run_until_idle(calls).updates.back().end;
    if (end.reason == engine::finish_reason::done) {
      return;
    }
    const int status = calls.probe_status();
    const bool is_loading = status == 0 || status == 503;
    if (server != nullptr) {
      server->require_running(50ms);
      if (status == 0 && std::chrono::steady_clock::now() > began + patience) {
        spdlog::warn(
            "after {} s nothing answers at {}; unless the engine is still loading, make it "
            "listen on {{port}} or $PORT",
            std::exchange(patience, 2 * patience).count(), plan.probe_url);
      }
      if (is_loading || ++errors < most_errors) {
        continue;
      }
    }
    const std::string words = fmt::format("its probe of {} failed: {}; {}", plan.probe_url,
                                          end.detail, advice_for(status, plan));
    if (is_loading || status >= 500) {
      throw std::runtime_error(words);
    }
    throw engine::model_error(words);
  }
}

std::optional<engine::step_costs> calibrate(call_table& calls, const engine_plan& plan) {
  constexpr std::uint32_t prompt_words = 48;
  constexpr std::uint32_t generated_tokens = 16;
  // Prompts alone first, so that the rest of a generating job's time is known to be its output's.
  std::uint32_t number = 0;
  for (; number < 2; ++number) {
    calls.submit(engine::sequence_id{number}, made_up_job(number, prompt_words, 1));
  }
  run_until_idle(calls);
  for (const std::uint32_t last = number + plan.facts.slots; number < last; ++number) {
    calls.submit(engine::sequence_id{number}, made_up_job(number, 1, generated_tokens));
  }
  return run_until_idle(calls).costs;
}

} // namespace troupe::transport::outside

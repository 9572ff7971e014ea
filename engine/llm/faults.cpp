#include "engine/llm/faults.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "engine/batching/step_size.hpp"

namespace troupe::engine {
namespace {

/// In the order of `transfer_stage`.
constexpr std::array<std::string_view, 7> stop_settings{
    "stop_asking_on",    "stop_receiving_on", "stop_received_on", "stop_sealed_on",
    "stop_accepting_on", "stop_sending_on",   "stop_sealing_on"};

bool holds(std::span<const token_id> prompt, std::optional<token_id> token) {
  return token && std::ranges::find(prompt, *token) != prompt.end();
}

std::int32_t parse_positive(std::string_view name, std::string_view text) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 1) {
    throw std::invalid_argument(
        fmt::format("{} is \"{}\", but must be a whole number above 0", name, text));
  }
  return number;
}

void set_fault(fault_plan& plan, std::string_view name, std::string_view value) {
  if (name == "crash_on") {
    plan.crash_on = parse_positive(name, value);
  } else if (name == "hang_on") {
    plan.hang_on = parse_positive(name, value);
  } else if (name == "spin_on") {
    plan.spin_on = parse_positive(name, value);
  } else if (name == "stall_on") {
    plan.stall_on = parse_positive(name, value);
  } else if (name == "slow_step_ms") {
    plan.slow_step = std::chrono::milliseconds(parse_positive(name, value));
  } else if (name == "slow_token_ms") {
    plan.slow_token = std::chrono::milliseconds(parse_positive(name, value));
  } else if (const auto* stop = std::ranges::find(stop_settings, name);
             stop != stop_settings.end()) {
    plan.stop_on[static_cast<transfer_stage>(stop - stop_settings.begin())] =
        parse_positive(name, value);
  } else {
    throw std::invalid_argument(
        fmt::format("\"{}\" is none of crash_on, hang_on, spin_on, stall_on, slow_step_ms, "
                    "slow_token_ms, stop_STAGE_on and only",
                    name));
  }
}

class faulty_executor final : public executor {
public:
  faulty_executor(std::unique_ptr<executor> device, fault_plan plan)
      : device_(std::move(device)), plan_(std::move(plan)) {}

  [[nodiscard]] const replica_facts& facts() const override { return device_->facts(); }
  [[nodiscard]] std::uint32_t step_tokens() const override { return device_->step_tokens(); }
  [[nodiscard]] pool_memory pool() override { return device_->pool(); }
  void discard(std::span<const block_id> blocks) override { device_->discard(blocks); }
  void populate(block_id block) override { device_->populate(block); }

  [[nodiscard]] std::vector<block_id> scratch_blocks() const override {
    return device_->scratch_blocks();
  }

  std::vector<scored_token> run(const step_batch& batch) override {
    play(batch, [](double /*done*/) { return false; });
    return device_->run(batch);
  }

  std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                   const interruption& should_stop) override {
    if (!play(batch, should_stop)) {
      return std::nullopt;
    }
    // After a delay, the real work is the end of the step.
    return plan_.slows() ? device_->run(batch) : device_->try_run(batch, should_stop);
  }

private:
  /// Returns false if it was interrupted.
  bool play(const step_batch& batch, const interruption& should_stop) {
    using steady = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds nap{5};
    for (const readout& row : batch.readouts) {
      react_to(row.history.first(row.prompt_tokens));
    }
    const auto delay = plan_.slow_step + (plan_.slow_token * size_of(batch).tokens);
    const steady::time_point start = steady::now();
    for (steady::time_point now = start; now < start + delay; now = steady::now()) {
      if (should_stop(std::chrono::duration<double>(now - start) / delay)) {
        return false;
      }
      std::this_thread::sleep_until(std::min(now + nap, start + delay));
    }
    return true;
  }

  void react_to(std::span<const token_id> prompt) const {
    if (holds(prompt, plan_.crash_on)) {
      fmt::print(stderr, "crashing on token {}, as told\n", *plan_.crash_on);
      // Nobody wants the core file of a crash that was asked for.
      ::prctl(PR_SET_DUMPABLE, 0);
      std::abort();
    }
    while (holds(prompt, plan_.hang_on)) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
    while (holds(prompt, plan_.spin_on)) {
      static_cast<void>(std::chrono::steady_clock::now());
    }
  }

  std::unique_ptr<executor> device_;
  fault_plan plan_;
};

} // namespace

bool fault_plan::stalls(const sequence_request& request) const {
  return holds(request.prompt, stall_on);
}

bool fault_plan::stops_at(transfer_stage stage, std::span<const token_id> tokens) const {
  const auto found = stop_on.find(stage);
  return found != stop_on.end() && holds(tokens, found->second);
}

fault_plan parse_fault_plan(std::string_view text, std::string_view replica) {
  fault_plan plan;
  bool applies = true;
  while (!text.empty()) {
    const std::string_view setting = text.substr(0, text.find(','));
    text.remove_prefix(std::min(setting.size() + 1, text.size()));
    const std::string_view name = setting.substr(0, setting.find('='));
    const std::string_view value = setting.substr(std::min(name.size() + 1, setting.size()));
    if (name == "only") {
      applies = value == replica;
    } else {
      set_fault(plan, name, value);
    }
  }
  if (!applies) {
    return {};
  }
  return plan;
}

std::unique_ptr<executor> with_faults(std::unique_ptr<executor> device, const fault_plan& plan) {
  if (plan == fault_plan{}) {
    return device;
  }
  return std::make_unique<faulty_executor>(std::move(device), plan);
}

stage_listener transfer_faults(const fault_plan& plan) {
  return [plan](transfer_stage stage, std::span<const token_id> tokens) {
    if (plan.stops_at(stage, tokens)) {
      static_cast<void>(std::raise(SIGSTOP));
    }
  };
}

} // namespace troupe::engine

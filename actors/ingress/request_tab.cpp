#include "actors/ingress/request_tab.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "actors/ingress/request_scribe.hpp"
#include "cluster/cost/prices.hpp"

namespace troupe::actors {
namespace {

using cluster::request_id;
using cluster::time_point;

/// It counts only until the prompt has been tokenized.
std::uint64_t guess_tokens(const engine::prompt_source& prompt) {
  constexpr std::size_t bytes_per_token = 4;
  if (const auto* tokens = std::get_if<engine::token_prompt>(&prompt)) {
    return tokens->size();
  }
  const auto* chat = std::get_if<engine::chat_prompt>(&prompt);
  const std::string& text =
      chat != nullptr ? chat->messages : std::get<engine::text_prompt>(prompt).text;
  return (text.size() + bytes_per_token - 1) / bytes_per_token;
}

cluster::request_size guess_size(const engine::completion_request& request) {
  const std::optional<std::uint32_t> most =
      request.max_tokens ? request.max_tokens : request.fallback_max_tokens;
  cluster::request_size size{.choices_per_prompt = request.choices_per_prompt,
                             .can_end_early = !request.ignore_end_tokens || !most};
  for (const engine::prompt_source& prompt : request.prompts) {
    size.prompts.push_back(
        {guess_tokens(prompt), most.value_or(std::numeric_limits<std::uint32_t>::max())});
  }
  return size;
}

cluster::request_size planned_size(const engine::completion_plan& plan) {
  cluster::request_size size{.choices_per_prompt = plan.choices_per_prompt,
                             .can_end_early = !plan.prompts.front().sequence.end_tokens.empty()};
  for (const engine::planned_prompt& prompt : plan.prompts) {
    size.prompts.push_back({prompt.sequence.prompt.size(), prompt.sequence.max_tokens});
  }
  return size;
}

struct work_so_far {
  cluster::token_work work;
  std::uint64_t longest_choice = 0;
};

/// A prompt counts once, with the least that any of its choices found cached, as in the reply's
/// usage. So it counts when all have begun, or at the end when any has.
work_so_far work_in(const engine::completion_progress& progress, bool is_last) {
  const engine::completion_plan& plan = progress.plan();
  work_so_far sum;
  auto choice = progress.choices().begin();
  for (const engine::planned_prompt& prompt : plan.prompts) {
    const std::uint64_t tokens = prompt.sequence.prompt.size();
    std::uint64_t cached = tokens;
    std::uint32_t begun = 0;
    for (std::uint32_t count = 0; count < plan.choices_per_prompt; ++count, ++choice) {
      if (choice->has_begun()) {
        ++begun;
        cached = std::min<std::uint64_t>(cached, choice->cached_tokens());
        sum.work += cluster::output_work(tokens, choice->generated_tokens());
        sum.longest_choice = std::max(sum.longest_choice, choice->generated_tokens());
      }
    }
    if (begun >= (is_last ? 1 : plan.choices_per_prompt)) {
      sum.work += cluster::prompt_work(tokens, cached);
    }
  }
  return sum;
}

/// As OpenAI words it: `120ms`, `7.5s` or `6m0s`.
std::string reset_text(cluster::duration time) {
  using std::chrono::milliseconds, std::chrono::minutes, std::chrono::seconds;
  const milliseconds rest = std::chrono::ceil<milliseconds>(time);
  if (rest < seconds(1) && rest > milliseconds(0)) {
    return fmt::format("{}ms", rest.count());
  }
  const minutes whole = std::chrono::floor<minutes>(rest);
  const std::string tail =
      fmt::format("{:g}s", std::chrono::duration<double>(rest - whole).count());
  return whole > minutes(0) ? fmt::format("{}m{}", whole.count(), tail) : tail;
}

void add_limit_headers(const cluster::limit_reading& limit, return_address& client) {
  using enum cluster::allowance_kind;
  const char* const counted = limit.kind == requests ? "requests" : "tokens";
  const std::string unit = limit.kind == model_units ? "model-units" : counted;
  const double scale = limit.kind == model_units ? 1000 : 1;
  const double remaining = std::floor(limit.remaining * scale) / scale;
  client.headers.insert(client.headers.end(),
                        {{"x-ratelimit-limit-" + unit, fmt::format("{:.15g}", limit.per_minute)},
                         {"x-ratelimit-remaining-" + unit, fmt::format("{:.15g}", remaining)},
                         {"x-ratelimit-reset-" + unit, reset_text(limit.reset)}});
}

} // namespace

struct request_tab::account {
  account(std::shared_ptr<node_meter> at, request_id of) : owner(std::move(at)), id(of) {}
  account(const account&) = delete;
  account& operator=(const account&) = delete;

  ~account() {
    static const engine::request_error dropped(engine::request_fault::unavailable, "",
                                               "The ingress failed; its node's log says why.");
    owner->with([&](cluster::meter& meter, time_point now) {
      meter.fail(id, held ? *held : dropped, now);
      if (const cluster::request_record* record = scribe ? meter.record_of(id) : nullptr) {
        scribe->settled(*record);
      }
    });
  }

  std::shared_ptr<node_meter> owner;
  request_id id;
  bool holds_failure = false;
  std::optional<engine::request_error> held;
  std::shared_ptr<request_scribe> scribe;
};

template <class Use>
void request_tab::tell(const Use& use) const {
  if (account_) {
    account_->owner->with(
        [&](cluster::meter& meter, time_point now) { use(meter, account_->id, now); });
  }
}

request_tab::request_tab(std::shared_ptr<node_meter> owner, cluster::request_arrival arrival,
                         std::shared_ptr<request_scribe> scribe)
    : account_(std::make_shared<account>(std::move(owner), arrival.id)) {
  account_->scribe = std::move(scribe);
  tell([&](cluster::meter& meter, request_id /*id*/, time_point now) {
    meter.open(std::move(arrival), now);
  });
}

void request_tab::address(const std::string& endpoint) const {
  tell([&](cluster::meter& meter, request_id id, time_point /*now*/) {
    meter.address(id, endpoint);
  });
}

void request_tab::admit(const std::string& endpoint, const engine::completion_request* request,
                        return_address& client) const {
  if (client.scribe && request != nullptr) {
    client.scribe->asked(
        {request->max_tokens, request->sampling.temperature, request->sampling.top_p});
  }
  admit_job(endpoint, request != nullptr ? guess_size(*request) : cluster::request_size{}, client);
}

void request_tab::admit_job(const std::string& endpoint, const cluster::request_size& guess,
                            return_address& client) const {
  if (client.scribe) {
    client.scribe->addressed(endpoint);
  }
  cluster::admission verdict;
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    verdict = meter.admit(id, endpoint, guess, now);
  });
  for (const cluster::limit_reading& limit : verdict.limits) {
    add_limit_headers(limit, client);
  }
  if (verdict.refusal) {
    throw engine::request_error(*verdict.refusal);
  }
}

cluster::request_claim request_tab::claim(const engine::completion_plan& plan,
                                          std::string session) const {
  return claim_job(planned_size(plan), std::move(session));
}

cluster::request_claim request_tab::claim_job(const cluster::request_size& size,
                                              std::string session) const {
  cluster::request_claim made;
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    made = meter.claim(id, size, std::move(session), now);
  });
  return made;
}

void request_tab::placed() const {
  tell([](cluster::meter& meter, request_id id, time_point now) { meter.placed(id, now); });
}

void request_tab::advance(const engine::completion_progress& progress) const {
  const work_so_far used = work_in(progress, false);
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    meter.progress(id, used.work, used.longest_choice, now);
  });
}

void request_tab::advance_job(const cluster::token_work& used) const {
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    meter.progress(id, used, used.output, now);
  });
}

void request_tab::complete_job(std::uint64_t output_tokens) const {
  const auto length = static_cast<std::uint32_t>(output_tokens);
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    meter.complete(id, {&length, 1}, now);
  });
}

void request_tab::complete(const engine::completion_progress* progress) const {
  std::vector<std::uint32_t> lengths;
  if (progress != nullptr) {
    for (const engine::choice_progress& choice : progress->choices()) {
      lengths.push_back(static_cast<std::uint32_t>(choice.generated_tokens()));
    }
  }
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    meter.complete(id, lengths, now);
  });
}

void request_tab::cancel(const engine::completion_progress* progress) const {
  const work_so_far used = progress != nullptr ? work_in(*progress, true) : work_so_far{};
  tell([&](cluster::meter& meter, request_id id, time_point now) {
    if (used.work != cluster::token_work{}) {
      meter.progress(id, used.work, used.longest_choice, now);
    }
    meter.cancel(id, now);
  });
}

void request_tab::fail(const engine::request_error& error) const {
  if (account_ && account_->holds_failure) {
    account_->held.emplace(error);
    return;
  }
  tell([&](cluster::meter& meter, request_id id, time_point now) { meter.fail(id, error, now); });
}

void request_tab::hold_failure() const {
  account_->holds_failure = true;
}

std::optional<engine::request_fault> request_tab::held_fault() const {
  const auto& held = account_->held;
  return held ? std::optional(held->fault()) : std::nullopt;
}

void request_tab::release_failure() const {
  account_->holds_failure = false;
  if (const auto& held = account_->held) {
    fail(*held);
  }
}

void request_tab::withdraw() const {
  account_->scribe.reset();
  tell([](cluster::meter& meter, request_id id, time_point now) { meter.withdraw(id, now); });
}

} // namespace troupe::actors

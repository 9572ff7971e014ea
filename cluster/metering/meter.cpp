#include "cluster/metering/meter.hpp"

#include <algorithm>

#include "cluster/cost/prices.hpp"
#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {
namespace {

std::uint64_t input_of(const token_work& work) {
  return work.uncached_input + work.cached_input;
}

token_work work_since(const token_work& earlier, const token_work& later) {
  return {.uncached_input = later.uncached_input - earlier.uncached_input,
          .cached_input = later.cached_input - earlier.cached_input,
          .output = later.output - earlier.output,
          .prefill_attention = later.prefill_attention - earlier.prefill_attention,
          .decode_attention = later.decode_attention - earlier.decode_attention,
          .media = later.media - earlier.media};
}

/// What a running request will have used in the end, by all that is known.
token_work likely_work(const request_record& record) {
  const token_work& expected = record.expected;
  const token_work& used = record.used;
  token_work work = input_of(used) >= input_of(expected) ? used : expected;
  const token_work& longer = used.output > expected.output ? used : expected;
  work.output = longer.output;
  work.decode_attention = longer.decode_attention;
  return work;
}

/// The message of a fault in the input may quote that input, so it is not kept.
std::pair<request_outcome, std::string> ending_of(const engine::request_error& error) {
  using enum engine::request_fault;
  switch (error.fault()) {
    case invalid:
      return {request_outcome::invalid, "The request is not valid."};
    case unsupported:
      return {request_outcome::invalid, "The request asks for something that is not built."};
    case unknown_model:
      return {request_outcome::invalid, "The request names a model that does not exist."};
    case context_exceeded:
    case forbidden:
    case quarantined:
      return {request_outcome::invalid, error.what()};
    case rate_limited:
      return {request_outcome::limited, error.what()};
    case overloaded:
      return {request_outcome::overloaded, error.what()};
    case unavailable:
    case unreachable:
      break;
  }
  return {request_outcome::failed, error.what()};
}

std::optional<bool> meets_targets(const request_record& record) {
  if (!record.targets) {
    return std::nullopt;
  }
  if (record.first_token_seconds.value_or(record.seconds) > record.targets->first_token_seconds) {
    return false;
  }
  if (!record.first_token_seconds) {
    return std::nullopt;
  }
  return record.token_seconds.value_or(0) <= record.targets->token_seconds;
}

usage_counts count_of_ending(const request_record& record) {
  const auto one_if = [](bool condition) -> std::uint64_t { return condition ? 1 : 0; };
  return {.completed = one_if(record.outcome == request_outcome::completed),
          .cancelled = one_if(record.outcome == request_outcome::cancelled),
          .invalid = one_if(record.outcome == request_outcome::invalid),
          .limited = one_if(record.outcome == request_outcome::limited),
          .overloaded = one_if(record.outcome == request_outcome::overloaded),
          .failed = one_if(record.outcome == request_outcome::failed),
          .met_targets = one_if(record.has_met_targets == true),
          .missed_targets = one_if(record.has_met_targets == false),
          .guaranteed_requests = one_if(record.is_guaranteed)};
}

void settle(request_record& record, const endpoint_prices& prices) {
  if (const auto found = prices.find(record.endpoint); found != prices.end()) {
    const work_cost cost = found->second.of(std::exchange(record.unpriced, {}));
    record.charge.prefill += cost.prefill;
    record.charge.decode += cost.decode;
  }
}

} // namespace

void meter::follow(const cluster_view& view, time_point now, std::chrono::milliseconds unix_time) {
  unix_offset_ = unix_time - now.time_since_epoch();
  leases_.follow(lease_terms_in(view), now);
  terms_ = terms_in(view);
  prices_.clear();
  for (const auto& [endpoint, terms] : terms_) {
    if (terms.is_calibrated) {
      prices_.emplace(endpoint, terms.prices);
    }
  }
  const desired_state& desired = view.desired();
  std::erase_if(predictors_, [&](const auto& each) {
    const auto& [tenant, endpoint] = each.first;
    const bool has_tenant =
        tenant.empty() ||
        std::ranges::binary_search(desired.tenants, tenant, {}, &config::tenant_settings::name);
    return !has_tenant || find_named(desired.endpoints, endpoint) == nullptr;
  });
}

void meter::open(request_arrival arrival, time_point now) {
  const time_point arrived = arrival.since.value_or(now);
  request_record& record = journal_.open({.id = arrival.id,
                                          .label = std::move(arrival.label),
                                          .unix_time = unix_time_at(arrived),
                                          .tenant = std::move(arrival.tenant)});
  open_.emplace(arrival.id, open_request{.record = record,
                                         .is_completion = arrival.is_completion,
                                         .arrived = arrived,
                                         .is_errand = arrival.is_errand});
}

void meter::address(request_id id, const std::string& endpoint) {
  if (open_request* request = find_open(id);
      request != nullptr && request->record.endpoint.empty()) {
    request->record.endpoint = endpoint;
  }
}

admission meter::admit(request_id id, const std::string& endpoint, const request_size& guess,
                       time_point now) {
  open_request& request = open_.at(id);
  request_record& record = request.record;
  record.endpoint = endpoint;
  predict(record, guess);
  const amounts due = amounts_of(record, record.expected);
  std::optional<engine::request_error> refusal =
      request.is_errand ? std::nullopt : check_limits(leases_, record.tenant, due, now);
  if (!refusal) {
    charge(request, due, now);
  }
  admission verdict{read_limits(leases_, record.tenant, now), std::move(refusal)};
  if (verdict.refusal) {
    fail(id, *verdict.refusal, now);
  }
  return verdict;
}

// Any room at all is enough, since the prediction counts on no cached token and may be far too
// high.
request_claim meter::claim(request_id id, const request_size& size, std::string session,
                           time_point now) {
  open_request& request = open_.at(id);
  request_record& record = request.record;
  request.can_end_early = size.can_end_early;
  record.has_session = !session.empty();
  const std::uint32_t output = predict(record, size);
  if (const allowance* bucket =
          leases_.find({record.tenant, allowance_kind::provisioned, record.endpoint}, now)) {
    record.provisioned_units = bucket->per_minute();
    record.provisioned_left = bucket->room();
    record.is_guaranteed = record.provisioned_left > 0;
  }
  charge(request, amounts_of(record, record.expected), now);
  return {.tenant = record.tenant,
          .session = std::move(session),
          .guaranteed_units_per_minute = record.is_guaranteed ? record.provisioned_units : 0,
          .expected_output_tokens = output};
}

void meter::placed(request_id id, time_point now) {
  if (open_request* request = find_open(id); request != nullptr && !request->placed) {
    request->placed = now;
  }
}

void meter::progress(request_id id, const token_work& used, std::uint64_t longest_choice,
                     time_point now) {
  open_request* request = find_open(id);
  if (request == nullptr) {
    return;
  }
  request_record& record = request->record;
  if (!request->first_output) {
    request->first_output = now;
    record.first_token_seconds = seconds_between(request->arrived, now);
  }
  if (longest_choice > std::max<std::uint64_t>(request->longest_choice, 1)) {
    request->longest_choice = longest_choice;
    record.token_seconds =
        seconds_between(*request->first_output, now) / static_cast<double>(longest_choice - 1);
  }
  book_work(record, used, now);
  charge(*request, amounts_of(record, likely_work(record)), now);
}

void meter::complete(request_id id, std::span<const std::uint32_t> choices, time_point now) {
  open_request* request = find_open(id);
  if (request == nullptr) {
    return;
  }
  if (request->can_end_early) {
    for (const std::uint32_t tokens : choices) {
      predictors_[{request->record.tenant, request->record.endpoint}].learn(tokens);
    }
  }
  end(*request, request_outcome::completed, now);
}

void meter::cancel(request_id id, time_point now) {
  open_request* request = find_open(id);
  if (request == nullptr) {
    return;
  }
  request_record& record = request->record;
  // A replica tells nothing of a prompt before its end, so this goes by the reference's speed.
  const double price = price_of(record.endpoint, record.expected).prefill;
  if (request->placed && !request->first_output && price > 0) {
    constexpr double units_per_second = reference_units_per_minute / 60;
    const double done = seconds_between(*request->placed, now) * units_per_second / price;
    const auto tokens = static_cast<double>(record.expected.uncached_input);
    const double part = std::clamp(done, 0.0, 1.0);
    book_work(record,
              {.uncached_input = static_cast<std::uint64_t>(part * tokens),
               .prefill_attention = part * record.expected.prefill_attention},
              now);
  }
  end(*request, request_outcome::cancelled, now);
}

void meter::fail(request_id id, const engine::request_error& error, time_point now) {
  if (open_request* request = find_open(id)) {
    auto [outcome, detail] = ending_of(error);
    request->record.detail = std::move(detail);
    request->record.retry_after = error.retry_after();
    end(*request, outcome, now);
  }
}

void meter::withdraw(request_id id, time_point now) {
  if (open_request* request = find_open(id)) {
    request->record.detail = "It was started over, during a rollout.";
    request->is_completion = false;
    end(*request, request_outcome::failed, now);
  }
}

void meter::decided(attempt_id attempt, route_decision decision) {
  journal_.add_decision(attempt, std::move(decision));
}

std::vector<request_record> meter::find(std::string_view label, time_point now) const {
  std::vector<request_record> found = journal_.find(label);
  for (request_record& record : found) {
    settle(record, prices_);
    if (const auto running = open_.find(record.id); running != open_.end()) {
      record.seconds = seconds_between(running->second.arrived, now);
    }
  }
  return found;
}

std::vector<usage_row> meter::take_usage() {
  return std::exchange(usage_, {}).rows();
}

meter::open_request* meter::find_open(request_id id) {
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : &found->second;
}

std::uint32_t meter::predict(request_record& record, const request_size& size) {
  const output_predictor& predictor = predictors_[{record.tenant, record.endpoint}];
  engine::sequence_request sequence;
  sequence.end_tokens.resize(size.can_end_early ? 1 : 0);
  record.expected = {};
  std::uint32_t longest = 0;
  for (const auto& [tokens, max_output] : size.prompts) {
    sequence.max_tokens = max_output;
    const std::uint32_t output = predictor.expect(sequence);
    longest = std::max(longest, output);
    record.expected += prompt_work(tokens, 0);
    for (std::uint32_t choice = 0; choice < size.choices_per_prompt; ++choice) {
      record.expected += output_work(tokens, output);
    }
  }
  record.expected_price = price_of(record.endpoint, record.expected);
  if (const auto terms = terms_.find(record.endpoint); terms != terms_.end()) {
    record.targets = terms->second.targets;
  }
  return longest;
}

work_cost meter::price_of(const std::string& endpoint, const token_work& work) const {
  const auto terms = terms_.find(endpoint);
  if (terms == terms_.end()) {
    return {};
  }
  work_cost cost = terms->second.prices.of(work);
  cost.prefill += surcharge(endpoint, work);
  return cost;
}

double meter::surcharge(const std::string& endpoint, const token_work& work) const {
  const auto terms = terms_.find(endpoint);
  if (terms == terms_.end() || input_of(work) == 0) {
    return 0;
  }
  return std::max(terms->second.least_units - terms->second.prices.of(work).total(), 0.0);
}

meter::amounts meter::amounts_of(const request_record& record, const token_work& work) const {
  const double units = price_of(record.endpoint, work).total();
  return {1, static_cast<double>(input_of(work) + work.output), units,
          record.is_guaranteed ? units : 0};
}

void meter::charge(open_request& request, const amounts& due, time_point now) {
  const request_record& record = request.record;
  for (std::size_t index = 0; index < due.size(); ++index) {
    const auto kind = static_cast<allowance_kind>(index);
    const double more = due[index] - std::exchange(request.charged[index], due[index]);
    const bool is_count = kind == allowance_kind::requests || kind == allowance_kind::tokens;
    if (more != 0 && !(request.is_errand && is_count)) {
      const bool is_limit = kind != allowance_kind::provisioned;
      leases_.spend({record.tenant, kind, is_limit ? "" : record.endpoint}, more, now);
    }
  }
}

void meter::book_work(request_record& record, const token_work& used, time_point now) {
  const double extra = surcharge(record.endpoint, used) - surcharge(record.endpoint, record.used);
  const token_work more = work_since(std::exchange(record.used, used), used);
  record.charge.prefill += extra;
  record.unpriced += more;
  settle(record, prices_);
  usage_row row{key_of(record, now),
                {.input_tokens = input_of(more),
                 .cached_tokens = more.cached_input,
                 .output_tokens = more.output,
                 .unpriced = more}};
  row.settle(prices_);
  row.counts.prefill_units += extra;
  row.counts.guaranteed_units += row.key.is_guaranteed ? extra : 0;
  usage_.add(row.key, row.counts);
}

void meter::end(open_request& request, request_outcome outcome, time_point now) {
  request_record& record = request.record;
  const request_id id = record.id;
  record.outcome = outcome;
  record.seconds = seconds_between(request.arrived, now);
  const bool is_served =
      outcome == request_outcome::completed || outcome == request_outcome::cancelled;
  const bool was_admitted = request.charged.front() > 0;
  const bool owes = was_admitted && (is_served || request.first_output);
  amounts cost = owes ? amounts_of(record, record.used) : amounts{};
  if (was_admitted && outcome == request_outcome::invalid) {
    // It may have been tokenized, which a tenant must not get without bound.
    cost.front() = 1;
  }
  charge(request, cost, now);
  if (const auto terms = terms_.find(record.endpoint); !record.targets && terms != terms_.end()) {
    record.targets = terms->second.targets;
  }
  if (request.is_completion) {
    record.has_met_targets = is_served ? meets_targets(record) : std::nullopt;
    usage_.add(key_of(record, now), count_of_ending(record));
    endings_.add(record);
  }
  open_.erase(id);
  journal_.close(id);
}

usage_key meter::key_of(const request_record& record, time_point now) const {
  return {std::chrono::floor<std::chrono::minutes>(unix_time_at(now)).count(), record.tenant,
          record.endpoint, record.is_guaranteed};
}

std::chrono::milliseconds meter::unix_time_at(time_point time) const {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch() + unix_offset_);
}

} // namespace troupe::cluster

#include "actors/ingress/jobs/job_exchange.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::actors {
namespace {

namespace http = transport::http;
using engine::request_fault;

/// As text, this much takes about as long as a small request's whole path.
constexpr std::size_t large_output_bytes = 4UL << 10U;

/// What a worker sends has been made by a model's own code, and may be anything.
template <class Step>
auto encoding(const Step& step) {
  try {
    return step();
  } catch (const engine::request_error&) {
    throw;
  } catch (const std::exception& error) {
    spdlog::error("cannot read a worker's answer: {}", error.what());
    throw engine::request_error(request_fault::unavailable, "",
                                "The model's answer cannot be read; the node's log says why.");
  }
}

/// For the ledger, of an outside engine's own refusal.
engine::request_error refusal_by(http::status code) {
  request_fault fault = request_fault::unavailable;
  if (code == http::status::too_many_requests) {
    fault = request_fault::overloaded;
  } else if (code < http::status::internal_error) {
    fault = request_fault::invalid;
  }
  return {fault, "", fmt::format("The engine answered with {}.", static_cast<unsigned>(code))};
}

} // namespace

job_exchange::job_exchange(engine::sequence_request request,
                           std::unique_ptr<transport::job_encoder> encoder, return_address client,
                           request_tab tab, work_queue& large_replies)
    : request_(std::move(request)),
      answer_{std::move(encoder), answer_writer(std::move(client)), std::move(tab),
              request_.job.value().size},
      large_replies_(large_replies) {}

std::vector<engine::sequence_request> job_exchange::begin_attempt() {
  answer_.encoder->restart();
  answer_.output_tokens = 0;
  output_bytes_ = 0;
  std::vector<engine::sequence_request> sequences;
  sequences.push_back(request_);
  return sequences;
}

void job_exchange::placed(const cluster::replica_id& replica) {
  answer_.client.set_replica(replica);
  answer_.tab.placed();
}

delivery job_exchange::deliver(std::uint32_t /*sequence*/, const engine::sequence_update& update) {
  if (const std::optional<engine::job_output>& output = update.output) {
    output_bytes_ += output->payload.size();
    answer_.output_tokens += output->tokens;
    const std::string events = encoding([&] { return answer_.encoder->add(*output); });
    if (!events.empty()) {
      // Its input counts at the end, since only then does the engine say how long that was.
      answer_.tab.advance_job({.output = answer_.output_tokens});
      answer_.client.write_events(events);
    }
  }
  if (!update.end) {
    return {};
  }
  if (output_bytes_ < large_output_bytes || answer_.client.is_streaming()) {
    answer_.finish();
  } else if (const auto whole = std::make_shared<answer>(std::move(answer_));
             !large_replies_.try_push(output_bytes_, [whole] { whole->finish(); })) {
    whole->finish();
  }
  return {.is_answered = true};
}

void job_exchange::cancel() {
  if (answer_.client.is_streaming()) {
    answer_.book_use();
  }
  answer_.tab.cancel(nullptr);
}

void job_exchange::answer::finish() {
  http::response whole;
  try {
    whole = encoding([&] { return encoder->finish(); });
  } catch (const engine::request_error& error) {
    fail(error);
    return;
  }
  // First, so that a client that has its answer finds it counted.
  if (whole.code < http::status::bad_request) {
    book_use();
    tab.complete_job(output_tokens);
  } else {
    tab.fail(refusal_by(whole.code));
  }
  if (client.is_streaming()) {
    client.end_stream(whole.body);
  } else {
    client.send_whole(std::move(whole));
  }
}

void job_exchange::answer::fail(const engine::request_error& error) {
  if (client.is_streaming()) {
    book_use();
    tab.fail(error);
    client.end_stream(encoder->interrupt(error));
  } else {
    tab.fail(error);
    client.send_whole(encoder->refuse(error));
  }
}

void job_exchange::answer::book_use() {
  const engine::token_usage told = encoder->usage().value_or(engine::token_usage{});
  const std::uint64_t input = told.prompt_tokens > 0 ? told.prompt_tokens : input_size;
  const std::uint64_t cached = std::min(told.cached_tokens, input);
  output_tokens = std::max(told.completion_tokens, output_tokens);
  tab.advance_job(
      {.uncached_input = input - cached, .cached_input = cached, .output = output_tokens});
}

} // namespace troupe::actors

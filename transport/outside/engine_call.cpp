#include "transport/outside/engine_call.hpp"

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "config/sha256.hpp"
#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/outside/engine_words.hpp"

namespace troupe::transport::outside {
namespace {

using engine::finish_reason;

/// It has to fit a frame between two nodes.
constexpr std::size_t most_reply_bytes = std::size_t{48} << 20U;
constexpr std::chrono::seconds longest_silence_in_stream{600};
/// Shorter than any deadline for a probe: a host that is away is no reason to kill our worker.
constexpr std::chrono::seconds longest_remote_probe{8};

} // namespace

std::string addressed_body(const engine_plan& plan, const std::string& text,
                           std::string_view cache_scope) {
  std::optional<object_text> body = object_text::parse(text);
  if (!body) {
    throw engine::request_error(engine::request_fault::invalid, "",
                                "This endpoint takes a JSON object.");
  }
  body->set("model", json::quote(plan.address.model));
  if (plan.kind.takes_cache_salt) {
    const std::string salt = json::quote(cache_scope).append(body->find("cache_salt").value_or(""));
    body->set("cache_salt", json::quote(config::sha256_hex(salt)));
  } else if (!plan.kind.cache_switch.empty() && !cache_scope.empty()) {
    body->set(plan.kind.cache_switch, "false");
  }
  return body->text();
}

engine_call::engine_call(const engine_plan& plan) : is_probe_(true) {
  send(plan.address, plan.probe_url, plan.probe_body, std::nullopt);
  if (plan.address.is_remote) {
    request_.set(CURLOPT_TIMEOUT, longest_remote_probe.count());
  }
}

engine_call::engine_call(const engine_plan& plan, passed_job job, std::string_view cache_scope)
    : complaints_(plan.kind.complaints), is_stream_(job.is_stream) {
  const bool names_model = plan.kind.protocol == config::outside_protocol::openai;
  send(plan.address, plan.address.base + job.route,
       names_model ? addressed_body(plan, job.body, cache_scope) : std::move(job.body),
       job.json_length);
}

void engine_call::send(const engine_address& address, const std::string& url, std::string body,
                       std::optional<std::size_t> json_length) {
  key_ = address.key;
  request_body_ = std::move(body);
  std::vector<std::string> headers{"Expect:"};
  if (!key_.empty()) {
    headers.push_back("Authorization: Bearer " + key_);
  }
  if (!request_body_.empty()) {
    headers.push_back(
        fmt::format("Content-Type: application/{}", json_length ? "octet-stream" : "json"));
    request_.set(CURLOPT_POSTFIELDSIZE_LARGE, std::ssize(request_body_));
    request_.set(CURLOPT_POSTFIELDS, request_body_);
  }
  if (json_length) {
    headers.push_back(fmt::format("Inference-Header-Content-Length: {}", *json_length));
  }
  request_.set_url(url);
  request_.set_headers(headers);
  if (address.is_remote) {
    request_.set(CURLOPT_CONNECTTIMEOUT, longest_remote_probe.count());
    request_.set(CURLOPT_TCP_KEEPALIVE, 1);
  } else {
    request_.set(CURLOPT_NOPROXY, "*");
  }
  request_.set(CURLOPT_LOW_SPEED_LIMIT, 1);
  request_.set(CURLOPT_LOW_SPEED_TIME,
               (is_stream_ ? longest_silence_in_stream : longest_silence).count());
  request_.on_body([this](std::string_view piece) { return receive(piece); });
}

bool engine_call::has_succeeded() const {
  return request_.status() >= 200 && request_.status() < 300;
}

bool engine_call::receive(std::string_view piece) {
  if (is_stream_ && has_succeeded()) {
    for (const std::string& data : splitter_.add(piece)) {
      receive_event(data);
    }
  } else {
    whole_ += piece;
  }
  if (whole_.size() + splitter_.held_bytes() > most_reply_bytes) {
    end_ = {finish_reason::invalid,
            fmt::format("the engine's answer is larger than {} MiB; ask for less at a time",
                        most_reply_bytes >> 20U)};
  }
  return !end_;
}

void engine_call::receive_event(std::string_view data) {
  if (end_ || data == "[DONE]") {
    has_last_event_ = true;
    return;
  }
  const std::optional<object_text> event = object_text::parse(data);
  if (!event) {
    end_ = {finish_reason::failed, "the engine sent an event that is not a JSON object"};
    return;
  }
  if ((end_ = end_for(*event))) {
    return;
  }
  if (const auto stated = usage_in(*event)) {
    usage_ = stated;
  }
  unsent_tokens_ += brings_token(*event, !std::exchange(has_first_event_, true)) ? 1 : 0;
  unsent_.body.append(data).append("\n");
}

std::optional<engine::job_output> engine_call::take_output() {
  if (unsent_.body.empty()) {
    return std::nullopt;
  }
  return engine::job_output{to_payload(std::exchange(unsent_, {})),
                            std::exchange(unsent_tokens_, 0)};
}

engine::sequence_end engine_call::finish(CURLcode result) {
  engine::sequence_end end = conclude(result);
  for (std::size_t at = 0;
       !key_.empty() && (at = end.detail.find(key_, at)) != std::string::npos;) {
    end.detail.replace(at, key_.size(), "***");
    at += 3;
  }
  return end;
}

engine::sequence_end engine_call::conclude(CURLcode result) {
  if (is_stream_ && result == CURLE_OK) {
    // Some leave out the blank line after their last event.
    receive("\n\n");
  }
  if (end_) {
    return *end_;
  }
  if (is_stream_ && has_last_event_) {
    return {finish_reason::done};
  }
  if (result != CURLE_OK) {
    return {finish_reason::failed,
            fmt::format("the connection to the engine failed: {}", curl_easy_strerror(result))};
  }
  if (!has_succeeded()) {
    return end_for(request_.status(), whole_, complaints_);
  }
  if (is_stream_) {
    return {finish_reason::failed, "the engine's stream ended without its last event, [DONE]"};
  }
  return is_probe_ ? engine::sequence_end{finish_reason::done} : conclude_whole();
}

engine::sequence_end engine_call::conclude_whole() {
  const auto header = request_.header(std::string(open_inference::json_length_header).c_str());
  const auto length = header ? read_json_length(*header, whole_.size()) : std::nullopt;
  const auto reply =
      object_text::parse(std::string_view(whole_).substr(0, length.value_or(whole_.size())));
  if (!reply || header.has_value() != length.has_value()) {
    return {finish_reason::failed, "the engine's answer is not a JSON object"};
  }
  if (std::optional<engine::sequence_end> error = end_for(*reply)) {
    return std::move(*error);
  }
  usage_ = usage_in(*reply);
  unsent_tokens_ = usage_ ? static_cast<std::uint32_t>(usage_->completion_tokens) : 0;
  unsent_ = {std::move(whole_), length};
  return {finish_reason::done};
}

} // namespace troupe::transport::outside

#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "engine/types/completion_events.hpp"
#include "engine/types/sequence.hpp"
#include "transport/curl/transfer.hpp"
#include "transport/outside/engine_plan.hpp"
#include "transport/outside/event_splitter.hpp"
#include "transport/outside/passed_job.hpp"

namespace troupe::transport::outside {

/// A client's JSON with the engine's own name for the model, and whatever keeps the engine's cache
/// apart for `cache_scope`. Throws `engine::request_error`.
std::string addressed_body(const engine_plan& plan, const std::string& text,
                           std::string_view cache_scope);

/// One HTTP request to an engine, and its reply as a job's output. Destroying it closes the
/// connection, which is how an engine is told to stop.
class engine_call {
public:
  /// For a reply that is no stream, which may say nothing until it is complete.
  static constexpr std::chrono::seconds longest_silence{1800};

  /// The plan's probe.
  explicit engine_call(const engine_plan& plan);
  /// Throws `engine::request_error`.
  engine_call(const engine_plan& plan, passed_job job, std::string_view cache_scope);

  [[nodiscard]] transfer& request() { return request_; }

  /// What has arrived since the last call, and can be passed on.
  std::optional<engine::job_output> take_output();

  /// Call it once the transfer has ended, and `take_output` after it.
  engine::sequence_end finish(CURLcode result);

  /// As the engine has stated it.
  [[nodiscard]] const std::optional<engine::token_usage>& usage() const { return usage_; }

private:
  void send(const engine_address& address, const std::string& url, std::string body,
            std::optional<std::size_t> json_length);
  bool receive(std::string_view piece);
  void receive_event(std::string_view data);
  [[nodiscard]] bool has_succeeded() const;
  engine::sequence_end conclude(CURLcode result);
  engine::sequence_end conclude_whole();

  std::string key_;
  bool is_probe_ = false;
  /// The plan's, which outlives it.
  std::span<const std::string_view> complaints_;
  bool is_stream_ = false;
  /// libcurl reads it in place.
  std::string request_body_;

  /// Of a reply that is no stream, or an error.
  std::string whole_;
  event_splitter splitter_;
  passed_reply unsent_;
  std::uint32_t unsent_tokens_ = 0;
  bool has_first_event_ = false;
  bool has_last_event_ = false;
  std::optional<engine::token_usage> usage_;
  /// Why we have broken off.
  std::optional<engine::sequence_end> end_;

  transfer request_;
};

} // namespace troupe::transport::outside

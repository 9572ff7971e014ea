#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/request_record.hpp"
#include "cluster/types/time.hpp"
#include "config/endpoint_settings.hpp"
#include "engine/types/kv_transfer.hpp"

namespace troupe::cluster {

struct trace_id {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  bool operator==(const trace_id&) const = default;
};

/// A span of a trace, as W3C's Trace Context passes it on.
struct trace_context {
  trace_id trace;
  std::uint64_t span = 0;
  bool is_sampled = false;
  /// Its `tracestate`.
  std::string state;

  bool operator==(const trace_context&) const = default;
};

enum class story_step : std::uint8_t { dispatched, placed, fetched, first_output, lost };

struct story_mark {
  story_step step{};
  time_point time;
  /// The replica that it is placed on, or why that was lost.
  std::string text;
  engine::fetch_result fetched;
};

/// The start of a body, up to a limit.
struct kept_body {
  static constexpr std::size_t most_bytes = 1UL << 20U;

  std::string bytes;
  bool is_cut = false;

  void append(std::string_view more) {
    is_cut = is_cut || more.size() > most_bytes - bytes.size();
    bytes += more.substr(0, most_bytes - bytes.size());
  }
};

/// What only the request log may have.
struct story_contents {
  kept_body request;
  kept_body reply;
  /// Of a completion's first choice.
  kept_body text;
};

/// What a client has asked of a completion, where it has said so.
struct story_wishes {
  std::optional<std::uint32_t> max_tokens;
  std::optional<float> temperature;
  std::optional<float> top_p;
};

/// All that is told of one request that is traced or logged.
struct request_story {
  /// Its route's pattern, and what it does, such as `chat`. Both are static, and an errand has no
  /// route.
  std::string_view route;
  std::string_view operation;
  /// Its own span, and that of its caller.
  trace_context span;
  std::optional<std::uint64_t> parent_span;
  /// `began`, since 1970.
  std::chrono::nanoseconds unix_time{};
  time_point began;
  time_point ended;
  request_record record;
  std::uint64_t revision = 0;
  /// It has no prefill and decode that an ingress could tell apart.
  bool is_job = false;
  std::vector<story_mark> marks;
  /// Absent if its client has left before any answer.
  std::optional<std::uint16_t> status;
  story_wishes wishes;
  /// As the choices ended. They are static.
  std::vector<std::string_view> finish_reasons;
  std::optional<story_contents> contents;
};

} // namespace troupe::cluster

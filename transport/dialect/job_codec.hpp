#pragma once

#include <optional>
#include <string>

#include "engine/types/completion_events.hpp"
#include "engine/types/request_error.hpp"
#include "engine/types/sequence.hpp"
#include "transport/http/message.hpp"

// What a protocol provides so that the ingress can serve it as a job.

namespace troupe::transport {

/// Turns a job's output into one client's reply.
class job_encoder {
public:
  job_encoder() = default;
  job_encoder(const job_encoder&) = delete;
  job_encoder& operator=(const job_encoder&) = delete;
  virtual ~job_encoder() = default;

  /// Returns server-sent events to write now, or nothing. Once it has returned some, the reply is a
  /// stream, and the job cannot be run again. Throws `engine::request_error`.
  virtual std::string add(engine::job_output output) = 0;
  /// Forgets what was added, since the job starts again on another replica.
  virtual void restart() = 0;
  /// The whole reply; or, after a stream, only its last events as the body.
  virtual http::response finish() = 0;
  /// What the job has used so far, where that is known better than by its size.
  [[nodiscard]] virtual std::optional<engine::token_usage> usage() const { return std::nullopt; }

  /// In place of `finish`: the last event of a stream that has begun.
  [[nodiscard]] virtual std::string interrupt(const engine::request_error& error) const = 0;
  /// In place of the whole reply.
  [[nodiscard]] virtual http::response refuse(const engine::request_error& error) const = 0;
};

} // namespace troupe::transport

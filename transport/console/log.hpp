#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe::transport {

enum class log_format : std::uint8_t { text, json };

/// From `TROUPE_LOG_FORMAT`. Throws `config::config_error`.
log_format chosen_log_format();

/// Sends spdlog's lines to standard error. It must come before any other thread starts.
void start_log(log_format format);

/// If so, all that the process has to say must go through spdlog.
bool is_log_json();

/// While it lives, the JSON lines that its thread logs have these members too. Text has only the
/// message, which therefore has to be whole without them.
class log_fields {
public:
  using list = std::vector<std::pair<const char*, std::string>>;

  explicit log_fields(list fields);
  log_fields(const log_fields&) = delete;
  log_fields& operator=(const log_fields&) = delete;
  ~log_fields();

private:
  list outer_;
};

struct log_entry {
  std::chrono::system_clock::time_point time;
  /// `info`, `warning` or `error`. It is static.
  std::string_view level;
  std::string message;
  log_fields::list fields;
};

/// While it lives, `listener` gets each line of the log too, on the thread that logs it. It must be
/// quick, and log nothing. A process has one at most.
class log_listener {
public:
  explicit log_listener(std::function<void(log_entry)> listener);
  log_listener(const log_listener&) = delete;
  log_listener& operator=(const log_listener&) = delete;
  ~log_listener();
};

/// Takes a child's output piece by piece, on one thread at a time, and puts it into the log: as it
/// is, or each line as a JSON message with `fields`.
std::function<void(std::string_view)> output_to_log(log_fields::list fields = {});

} // namespace troupe::transport

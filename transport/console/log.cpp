#include "transport/console/log.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>

#include <spdlog/formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "config/config_error.hpp"
#include "transport/json/utc_time.hpp"

namespace troupe::transport {
namespace {

log_format& current_format() {
  static log_format format = log_format::text;
  return format;
}

log_fields::list& fields_of_thread() {
  thread_local log_fields::list fields;
  return fields;
}

class json_formatter final : public spdlog::formatter {
public:
  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const auto time = std::chrono::floor<std::chrono::milliseconds>(entry.time);
    const auto level = spdlog::level::to_string_view(entry.level);
    nlohmann::ordered_json line{
        {"time", json::utc_time(time.time_since_epoch())},
        {"level", std::string(level.begin(), level.end())},
        {"message", std::string(entry.payload.begin(), entry.payload.end())}};
    for (const auto& [name, value] : fields_of_thread()) {
      if (!value.empty()) {
        line[name] = value;
      }
    }
    // In ASCII, and so without a character that a terminal obeys.
    const std::string text = line.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    out.append(text);
    out.push_back('\n');
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<json_formatter>();
  }
};

class listening_sink final : public spdlog::sinks::base_sink<std::mutex> {
public:
  void set_listener(std::function<void(log_entry)> listener) {
    const std::scoped_lock lock(mutex_);
    listener_ = std::move(listener);
  }

private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    if (listener_) {
      const auto level = spdlog::level::to_string_view(entry.level);
      listener_({entry.time,
                 {level.data(), level.size()},
                 {entry.payload.begin(), entry.payload.end()},
                 fields_of_thread()});
    }
  }

  void flush_() override {}

  std::function<void(log_entry)> listener_;
};

const std::shared_ptr<listening_sink>& listeners_sink() {
  static const auto sink = std::make_shared<listening_sink>();
  return sink;
}

class line_logger {
public:
  explicit line_logger(log_fields::list fields) : fields_(std::move(fields)) {}
  line_logger(const line_logger&) = delete;
  line_logger& operator=(const line_logger&) = delete;

  /// A crash leaves its last words without a line end.
  ~line_logger() { flush(); }

  void take(std::string_view text) {
    constexpr std::size_t longest_line = 16UL << 10U;
    for (const char byte : text) {
      const bool ends_line = byte == '\n' || byte == '\r';
      if (!ends_line) {
        line_ += byte;
      }
      if (ends_line || line_.size() == longest_line) {
        flush();
      }
    }
  }

private:
  void flush() {
    if (!line_.empty()) {
      const log_fields fields(fields_);
      const std::string line = std::exchange(line_, {});
      if (is_log_json()) {
        spdlog::info("{}", line);
      } else {
        listeners_sink()->log({"", spdlog::level::info, line});
      }
    }
  }

  log_fields::list fields_;
  std::string line_;
};

} // namespace

log_format chosen_log_format() {
  const char* given = std::getenv("TROUPE_LOG_FORMAT");
  const std::string_view name = given != nullptr && *given != '\0' ? given : "text";
  if (name != "text" && name != "json") {
    throw config::config_error(
        fmt::format("TROUPE_LOG_FORMAT: '{}' is not a format; use text or json", name));
  }
  return name == "json" ? log_format::json : log_format::text;
}

void start_log(log_format format) {
  current_format() = format;
  const bool is_json = format == log_format::json;
  spdlog::set_default_logger(spdlog::stderr_color_mt(
      "troupe", is_json ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  spdlog::default_logger()->sinks().push_back(listeners_sink());
  if (is_json) {
    spdlog::set_formatter(std::make_unique<json_formatter>());
  } else {
    spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
  }
}

bool is_log_json() {
  return current_format() == log_format::json;
}

log_fields::log_fields(list fields)
    : outer_(std::exchange(fields_of_thread(), std::move(fields))) {}

log_fields::~log_fields() {
  fields_of_thread() = std::move(outer_);
}

log_listener::log_listener(std::function<void(log_entry)> listener) {
  listeners_sink()->set_listener(std::move(listener));
}

log_listener::~log_listener() {
  listeners_sink()->set_listener(nullptr);
}

std::function<void(std::string_view)> output_to_log(log_fields::list fields) {
  return [lines = std::make_shared<line_logger>(std::move(fields))](std::string_view text) {
    if (!is_log_json()) {
      static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
    }
    lines->take(text);
  };
}

} // namespace troupe::transport

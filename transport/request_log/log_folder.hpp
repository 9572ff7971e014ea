#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "config/endpoint_settings.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// The files of one endpoint's request log, each of whole lines. Several processes may share the
/// folder: each writes only files that it has made, and holds a lock on its latest.
class log_folder {
public:
  using time_point = std::chrono::system_clock::time_point;

  log_folder(std::filesystem::path folder, std::string node)
      : folder_(std::move(folder)), node_(std::move(node)) {}

  /// All of `lines` or none. Throws `std::system_error`.
  void append(std::string_view lines, const config::request_log_settings& limits, time_point now);
  /// Removes the oldest files until the rest are within `limits`. The first call also cuts off what
  /// a crash has left of a line.
  void sweep(const config::request_log_settings& limits, time_point now);

  /// A file takes no more once it has this much.
  static std::uint64_t file_bytes(const config::request_log_settings& limits);

private:
  [[nodiscard]] bool can_go_on(const config::request_log_settings& limits, time_point now) const;
  void begin_file(time_point now);

  std::filesystem::path folder_;
  std::string node_;
  std::filesystem::path path_;
  file_descriptor file_{-1};
  time_point began_;
  std::uint64_t bytes_ = 0;
  bool has_mended_ = false;
};

} // namespace troupe::transport

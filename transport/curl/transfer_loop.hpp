#pragma once

#include <curl/curl.h>

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "transport/curl/transfer.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Runs many transfers on the caller's thread. It waits with epoll, so that the cost of an arriving
/// packet does not grow with their number.
class transfer_loop {
public:
  using clock = std::chrono::steady_clock;

  struct ending {
    const transfer* request = nullptr;
    CURLcode result = CURLE_OK;
  };

  transfer_loop();
  transfer_loop(const transfer_loop&) = delete;
  transfer_loop& operator=(const transfer_loop&) = delete;
  ~transfer_loop() = default;

  /// `request` must not outlive the loop. Destroying it before it ends closes its connection.
  void start(transfer& request);

  /// Waits for traffic, a signal or the deadline, and calls the handlers of what arrived.
  std::vector<ending> run_once(clock::time_point deadline);

  /// Makes `run_once` return, now or at its next call. Any thread may call it.
  void wake() const;

private:
  static int watch_socket(CURL* request, curl_socket_t socket, int interest, void* self, void* tag);
  static int set_timer(CURLM* loop, long milliseconds, void* self);

  std::vector<ending> collect_endings();

  file_descriptor epoll_;
  file_descriptor doorbell_;
  /// When libcurl wants to be called even without traffic.
  std::optional<clock::time_point> timer_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
};

} // namespace troupe::transport

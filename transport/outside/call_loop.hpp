#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "transport/curl/transfer_loop.hpp"

namespace troupe::transport::outside {

/// As `transfer_loop`, but another thread can wake it. It polls, which suits an engine's slots.
class call_loop {
public:
  call_loop();

  void start(transfer& request);
  std::vector<transfer_loop::ending> run_once(transfer_loop::clock::time_point deadline);
  /// Makes `run_once` return, now or at its next call.
  void wake() const;

private:
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
};

} // namespace troupe::transport::outside

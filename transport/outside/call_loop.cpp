#include "transport/outside/call_loop.hpp"

#include <algorithm>
#include <stdexcept>

#include "engine/types/invariant.hpp"

namespace troupe::transport::outside {

call_loop::call_loop() : multi_(curl_multi_init(), curl_multi_cleanup) {
  if (!multi_) {
    throw std::runtime_error("cannot start an HTTP client");
  }
}

void call_loop::start(transfer& request) {
  curl_easy_setopt(request.handle(), CURLOPT_PRIVATE, &request);
  const CURLMcode result = curl_multi_add_handle(multi_.get(), request.handle());
  invariant(result == CURLM_OK, "a transfer is started once");
}

std::vector<transfer_loop::ending> call_loop::run_once(transfer_loop::clock::time_point deadline) {
  using std::chrono::milliseconds;
  const auto wait = std::chrono::ceil<milliseconds>(deadline - transfer_loop::clock::now());
  const auto timeout = std::clamp<milliseconds>(wait, milliseconds(0), std::chrono::hours(1));
  curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(timeout.count()), nullptr);
  int count = 0;
  curl_multi_perform(multi_.get(), &count);

  std::vector<transfer_loop::ending> endings;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &count)) {
    char* request = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
    endings.push_back({reinterpret_cast<const transfer*>(request), message->data.result});
    curl_multi_remove_handle(multi_.get(), message->easy_handle);
  }
  return endings;
}

void call_loop::wake() const {
  curl_multi_wakeup(multi_.get());
}

} // namespace troupe::transport::outside

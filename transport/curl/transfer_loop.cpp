#include "transport/curl/transfer_loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <system_error>

#include "engine/types/invariant.hpp"

namespace troupe::transport {

transfer_loop::transfer_loop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      multi_(curl_multi_init(), curl_multi_cleanup) {
  epoll_event ring{.events = EPOLLIN, .data = {.fd = doorbell_.get()}};
  if (!multi_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, doorbell_.get(), &ring) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start an HTTP client");
  }
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &watch_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &set_timer);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
}

void transfer_loop::start(transfer& request) {
  curl_easy_setopt(request.handle(), CURLOPT_PRIVATE, &request);
  const CURLMcode result = curl_multi_add_handle(multi_.get(), request.handle());
  invariant(result == CURLM_OK, "a transfer is started once");
  request.loop_ = multi_.get();
}

std::vector<transfer_loop::ending> transfer_loop::run_once(clock::time_point deadline) {
  using std::chrono::milliseconds;
  const auto wait =
      std::chrono::ceil<milliseconds>(std::min(deadline, timer_.value_or(deadline)) - clock::now());
  const auto timeout = std::clamp<milliseconds>(wait, milliseconds(0), std::chrono::hours(1));
  std::array<epoll_event, 64> events{};
  const int ready =
      epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(timeout.count()));

  int running = 0;
  for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
    if (event.data.fd == doorbell_.get()) {
      eventfd_t rings = 0;
      eventfd_read(doorbell_.get(), &rings);
      continue;
    }
    const int readable = (event.events & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0;
    const int writable = (event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0;
    // With neither, libcurl looks for itself and finds the socket's error.
    curl_multi_socket_action(multi_.get(), event.data.fd, readable | writable, &running);
  }
  if (timer_ && *timer_ <= clock::now()) {
    timer_.reset();
    curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &running);
  }
  return collect_endings();
}

void transfer_loop::wake() const {
  eventfd_write(doorbell_.get(), 1);
}

std::vector<transfer_loop::ending> transfer_loop::collect_endings() {
  std::vector<ending> endings;
  int queued = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &queued)) {
    char* request = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
    endings.push_back({reinterpret_cast<const transfer*>(request), message->data.result});
    curl_multi_remove_handle(multi_.get(), message->easy_handle);
  }
  return endings;
}

int transfer_loop::watch_socket(CURL*, curl_socket_t socket, int interest, void* self, void*) {
  const int epoll = static_cast<transfer_loop*>(self)->epoll_.get();
  if (interest == CURL_POLL_REMOVE) {
    epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
    return 0;
  }
  epoll_event event{.data = {.fd = socket}};
  event.events |= (interest & CURL_POLL_IN) != 0 ? EPOLLIN : 0U;
  event.events |= (interest & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U;
  if (epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event) != 0) {
    epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event);
  }
  return 0;
}

int transfer_loop::set_timer(CURLM*, long milliseconds, void* self) {
  auto& timer = static_cast<transfer_loop*>(self)->timer_;
  if (milliseconds < 0) {
    timer.reset();
  } else {
    timer = clock::now() + std::chrono::milliseconds(milliseconds);
  }
  return 0;
}

} // namespace troupe::transport

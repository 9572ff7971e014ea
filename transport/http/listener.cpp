#include "transport/http/listener.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

namespace troupe::transport::http {
namespace {

using address_list = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

address_list resolve(const std::string& host) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), "0", &hints, &first); failure != 0) {
    throw listen_error(
        fmt::format("cannot listen on host '{}': {}; name an address of this machine", host,
                    gai_strerror(failure)));
  }
  return {first, freeaddrinfo};
}

in_port_t& port_field(sockaddr& address) {
  if (address.sa_family == AF_INET6) {
    return reinterpret_cast<sockaddr_in6&>(address).sin6_port;
  }
  return reinterpret_cast<sockaddr_in&>(address).sin_port;
}

/// Returns the socket, with the port that it got written to `address`, or else -errno.
int listen_on(addrinfo& address) {
  const int descriptor = socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor < 0) {
    return -errno;
  }
  // A restart must not wait for the last run's connections to leave TIME_WAIT.
  const int enabled = 1;
  if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) != 0 ||
      bind(descriptor, address.ai_addr, address.ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, address.ai_addr, &address.ai_addrlen) != 0) {
    const int failure = errno;
    close(descriptor);
    return -failure;
  }
  return descriptor;
}

std::string explain(int failure, std::uint16_t port) {
  switch (failure) {
    case EADDRINUSE:
      return fmt::format("port {} is already in use; stop what holds it or choose another --port",
                         port);
    case EACCES:
      return "permission denied; choose a --port of 1024 or above";
    case EADDRNOTAVAIL:
      return "this machine has no such address; choose another --host";
    default:
      return std::generic_category().message(failure);
  }
}

} // namespace

listener::listener(std::string host, std::uint16_t port) : host_(std::move(host)), port_(port) {
  if (host_.starts_with('[') && host_.ends_with(']')) {
    host_ = host_.substr(1, host_.size() - 2);
  }
  int failure = bind_all();
  // The port picked for a name's first address may be taken on its second.
  for (int retries = 8; failure == EADDRINUSE && port == 0 && retries > 0; --retries) {
    port_ = 0;
    failure = bind_all();
  }
  if (failure != 0) {
    throw listen_error(
        fmt::format("cannot listen on {}: {}", authority(), explain(failure, port_)));
  }
}

listener::listener(listener&& other) noexcept
    : host_(std::move(other.host_)), port_(other.port_), sockets_(std::move(other.sockets_)) {}

listener& listener::operator=(listener&& other) noexcept {
  std::swap(host_, other.host_);
  std::swap(port_, other.port_);
  std::swap(sockets_, other.sockets_);
  return *this;
}

listener::~listener() {
  close_all();
}

std::string listener::url() const {
  return "http://" + authority();
}

std::vector<int> listener::release() {
  return std::exchange(sockets_, {});
}

std::string listener::authority() const {
  if (host_.find(':') != std::string::npos) {
    return fmt::format("[{}]:{}", host_, port_);
  }
  return fmt::format("{}:{}", host_, port_);
}

int listener::bind_all() {
  const address_list addresses = resolve(host_);
  std::set<std::string> seen;
  int failure = 0;
  for (addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    // A hosts file may list one address twice.
    if (!seen.emplace(reinterpret_cast<const char*>(address->ai_addr), address->ai_addrlen)
             .second) {
      continue;
    }
    port_field(*address->ai_addr) = htons(port_);
    const int descriptor = listen_on(*address);
    if (descriptor >= 0) {
      sockets_.push_back(descriptor);
      port_ = ntohs(port_field(*address->ai_addr));
      continue;
    }
    failure = -descriptor;
    // "localhost" names ::1 even where IPv6 is off.
    if (failure != EADDRNOTAVAIL && failure != EAFNOSUPPORT) {
      close_all();
      return failure;
    }
  }
  return sockets_.empty() ? failure : 0;
}

void listener::close_all() {
  for (const int descriptor : release()) {
    close(descriptor);
  }
}

} // namespace troupe::transport::http

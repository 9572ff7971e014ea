#include "transport/socket/listener.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport {
namespace {

struct socket_address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] bool is_ipv6() const { return storage.ss_family == AF_INET6; }
};

struct address_text {
  std::string host;
  std::string port;
};

/// A name with both kinds of address gets the IPv4 one, which every client can reach.
socket_address resolve(std::string host, std::uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int failure = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first);
  if (failure != 0) {
    throw std::runtime_error(
        fmt::format("cannot listen on '{}': {}; give an address of this machine, such as 127.0.0.1",
                    host, ::gai_strerror(failure)));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  const addrinfo* chosen = first;
  while (chosen != nullptr && chosen->ai_family != AF_INET) {
    chosen = chosen->ai_next;
  }
  chosen = chosen != nullptr ? chosen : first;
  socket_address address{.size = chosen->ai_addrlen};
  std::memcpy(&address.storage, chosen->ai_addr, chosen->ai_addrlen);
  return address;
}

address_text to_text(socket_address address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address.get(), address.size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {address.is_ipv6() ? fmt::format("[{}]", host.data()) : host.data(), port.data()};
}

bool is_loopback(const address_text& address) {
  return address.host.starts_with("127.") || address.host == "[::1]";
}

std::string_view way_out(int error) {
  switch (error) {
    case EADDRINUSE:
      return "; stop what uses that port, or choose another";
    case EACCES:
      return "; choose a port above 1023";
    case EADDRNOTAVAIL:
      return "; give an address of this machine";
    default:
      return "";
  }
}

} // namespace

listener listen_on(const std::string& host, std::uint16_t port) {
  socket_address address = resolve(host, port);
  file_descriptor socket(::socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int enabled = 1;
  if (!socket.is_open() ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) != 0 ||
      ::bind(socket.get(), address.get(), address.size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), address.get(), &address.size) != 0) {
    const int error = errno;
    throw std::runtime_error(fmt::format("cannot listen on {}:{}: {}{}", to_text(address).host,
                                         port, std::generic_category().message(error),
                                         way_out(error)));
  }
  const address_text bound = to_text(address);
  return {
      .socket = std::move(socket),
      .is_ipv6 = address.is_ipv6(),
      .is_loopback = is_loopback(bound),
      .url = fmt::format("http://{}:{}", bound.host, bound.port),
  };
}

bool is_loopback(const std::string& host) {
  return is_loopback(to_text(resolve(host, 0)));
}

} // namespace troupe::transport

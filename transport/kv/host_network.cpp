#include "transport/kv/host_network.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <sstream>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "transport/kv/ucx_library.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport::kv {
namespace {

struct device_address {
  std::string device;
  sockaddr_storage address;
};

socklen_t size_of(int family) {
  return family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

sockaddr_storage stored(const sockaddr& address) {
  sockaddr_storage copy{};
  std::memcpy(&copy, &address, size_of(address.sa_family));
  return copy;
}

/// Without port or scope.
std::string numeric_host(const sockaddr_storage& address) {
  std::string text(NI_MAXHOST, '\0');
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), size_of(address.ss_family),
                text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.substr(0, text.find_first_of(std::string_view("%\0", 2)));
}

/// It is at the same place in both families.
in_port_t& port_of(sockaddr_storage& address) {
  return reinterpret_cast<sockaddr_in&>(address).sin_port;
}

std::vector<sockaddr_storage> resolve(const std::string& host) {
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string name = has_brackets ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    throw link_error(fmt::format("cannot resolve '{}' to listen there for KV blocks: {}", host,
                                 ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  std::vector<sockaddr_storage> addresses;
  for (; found != nullptr; found = found->ai_next) {
    addresses.push_back(stored(*found->ai_addr));
  }
  return addresses;
}

std::vector<device_address> device_addresses() {
  ifaddrs* found = nullptr;
  if (::getifaddrs(&found) != 0) {
    throw link_error(fmt::format("cannot list the network devices: {}", std::strerror(errno)));
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, ::freeifaddrs);
  std::vector<device_address> addresses;
  for (; found != nullptr; found = found->ifa_next) {
    const sockaddr* const address = found->ifa_addr;
    if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
      // A further address may have a label, as in eth0:1.
      const std::string label = found->ifa_name;
      addresses.push_back({label.substr(0, label.find(':')), stored(*address)});
    }
  }
  return addresses;
}

/// Empty if the folder is missing.
std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

std::string with_rdma_devices(std::string devices) {
  const std::filesystem::path adapters = "/sys/class/infiniband";
  for (const std::string& adapter : names_in(adapters)) {
    for (const std::string& port : names_in(adapters / adapter / "ports")) {
      devices += fmt::format(",{}:{}", adapter, port);
    }
  }
  return devices;
}

std::optional<host_network> network_with(const sockaddr_storage& address) {
  const std::vector<device_address> all = device_addresses();
  for (const device_address& owner : all) {
    if (numeric_host(owner.address) != numeric_host(address)) {
      continue;
    }
    for (const device_address& first : all) {
      if (first.device == owner.device && first.address.ss_family == address.ss_family) {
        return host_network{with_rdma_devices(first.device), first.address};
      }
    }
  }
  return std::nullopt;
}

bool is_loopback_host(const std::string& numeric) {
  return numeric.starts_with("127.") || numeric == "::1";
}

std::string default_route_device() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string device;
    std::string destination;
    std::istringstream(line) >> device >> destination;
    if (destination == "00000000") {
      return device;
    }
  }
  return {};
}

/// Given several devices for TCP, UCX picks by speed, whether or not the peer can be reached there.
sockaddr_storage address_for_wildcard() {
  const std::string routed = default_route_device();
  std::optional<sockaddr_storage> first;
  for (const device_address& candidate : device_addresses()) {
    const std::string text = numeric_host(candidate.address);
    if (is_loopback_host(text) || text.starts_with("fe80:")) {
      continue;
    }
    if (candidate.device == routed) {
      return candidate.address;
    }
    first = first.value_or(candidate.address);
  }
  return first.value_or(resolve("127.0.0.1").front());
}

} // namespace

host_network find_host_network(const std::string& host) {
  bool has_loopback = false;
  for (sockaddr_storage address : resolve(host)) {
    if (const std::string text = numeric_host(address); text == "0.0.0.0" || text == "::") {
      address = address_for_wildcard();
    }
    // A machine's own name often has a loopback address beside the one that its peers know.
    if (is_loopback_host(numeric_host(address))) {
      has_loopback = true;
    } else if (const auto network = network_with(address)) {
      return *network;
    }
  }
  if (!has_loopback) {
    throw link_error(
        fmt::format("cannot listen for KV blocks at '{}': no network device of this "
                    "machine has that address; set the node's `listen` to one that "
                    "its peers can reach",
                    host));
  }
  // UCX passes over ::1.
  return {"lo", resolve("127.0.0.1").front()};
}

bool is_port_free(const host_network& network, std::uint16_t port) {
  sockaddr_storage address = network.address;
  port_of(address) = htons(port);
  const file_descriptor probe(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int result =
      ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), size_of(address.ss_family));
  // UCX will meet any other error too, and report it.
  return result == 0 || errno != EADDRINUSE;
}

void skip_time_wait(std::uint16_t port) {
  // UCX does not give its sockets away. Those that it accepts inherit the listener's options.
  for (const std::string& name : names_in("/proc/self/fd")) {
    const int descriptor = std::stoi(name);
    int is_listening = 0;
    socklen_t option_size = sizeof is_listening;
    ::getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &option_size);
    sockaddr_storage address{};
    socklen_t address_size = sizeof address;
    ::getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &address_size);
    if (is_listening != 0 && address.ss_family != AF_UNIX && ntohs(port_of(address)) == port) {
      const linger reset{.l_onoff = 1, .l_linger = 0};
      ::setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    }
  }
}

} // namespace troupe::transport::kv

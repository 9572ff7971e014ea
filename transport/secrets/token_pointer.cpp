#include "transport/secrets/token_pointer.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <vector>

#include <curl/curl.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "transport/secrets/token_file.hpp"

namespace troupe::transport {
namespace {

/// Empty if the user has no home.
std::filesystem::path pointer_folder() {
  try {
    return config::default_state_dir() / "ports";
  } catch (const config::config_error&) {
    return {};
  }
}

/// As in `127.0.0.1:8000`.
std::string bound_address(const listener& port) {
  return port.url.substr(port.url.find("//") + 2);
}

std::optional<std::string> url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (::curl_url_get(url, part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) {
    return std::nullopt;
  }
  const std::unique_ptr<char, decltype(&::curl_free)> owner(text, ::curl_free);
  return text;
}

/// As in `127.0.0.1` or `[::1]`; empty for any other family.
std::string numeric_host(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  if (address == nullptr || ::getnameinfo(address, sizeof(sockaddr_in6), host.data(), host.size(),
                                          nullptr, 0, NI_NUMERICHOST) != 0) {
    return {};
  }
  return address->sa_family == AF_INET6 ? "[" + std::string(host.data()) + "]" : host.data();
}

std::vector<std::string> hosts_named(std::string name) {
  std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  std::vector<std::string> hosts;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) == 0) {
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
      hosts.push_back(numeric_host(each->ai_addr));
    }
  }
  return hosts;
}

bool is_this_machine(const std::string& host) {
  if (host.starts_with("127.") || host == "[::1]" || host == "0.0.0.0" || host == "[::]") {
    return true;
  }
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    return false;
  }
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (numeric_host(each->ifa_addr) == host) {
      return true;
    }
  }
  return false;
}

/// The addresses that a server at `url` may have bound. None if it could be another machine.
std::vector<std::string> local_addresses(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&::curl_url_cleanup)> parts(::curl_url(),
                                                                    ::curl_url_cleanup);
  ::curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME);
  const auto host = url_part(parts.get(), CURLUPART_HOST);
  const auto port = url_part(parts.get(), CURLUPART_PORT);
  if (!host || !port) {
    return {};
  }
  std::vector<std::string> addresses = hosts_named(*host);
  if (addresses.empty() || !std::ranges::all_of(addresses, is_this_machine)) {
    return {};
  }
  if (!std::ranges::all_of(addresses, [](const auto& each) { return each.starts_with('['); })) {
    addresses.emplace_back("0.0.0.0");
  }
  addresses.emplace_back("[::]");
  for (std::string& address : addresses) {
    address += ":" + *port;
  }
  return addresses;
}

std::optional<std::filesystem::path> follow_pointer(const std::filesystem::path& file) {
  const file_descriptor input(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  struct stat status {};
  if (!input.is_open() || ::fstat(input.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      ::flock(input.get(), LOCK_SH | LOCK_NB) == 0) {
    return std::nullopt;
  }
  std::array<char, PATH_MAX> target{};
  if (::read(input.get(), target.data(), target.size() - 1) <= 0) {
    return std::nullopt;
  }
  return target.data();
}

} // namespace

token_pointer::token_pointer(const listener& port, const std::filesystem::path& token_file)
    : lock_(-1) {
  const std::filesystem::path folder = pointer_folder();
  if (folder.empty()) {
    return;
  }
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  // A draft is locked and filled first, so no reader sees a pointer that is only half made.
  std::string draft = folder / ".XXXXXX";
  lock_ = file_descriptor(::mkostemp(draft.data(), O_CLOEXEC));
  if (!lock_.is_open()) {
    return;
  }
  const std::string& target = token_file.native();
  const std::filesystem::path file = folder / bound_address(port);
  if (::flock(lock_.get(), LOCK_EX) == 0 &&
      ::write(lock_.get(), target.data(), target.size()) == std::ssize(target) &&
      ::rename(draft.c_str(), file.c_str()) == 0) {
    file_ = file;
  } else {
    ::unlink(draft.c_str());
  }
}

token_pointer::~token_pointer() {
  if (!file_.empty()) {
    ::unlink(file_.c_str());
  }
}

std::optional<std::string> find_admin_token(std::string_view url) {
  if (auto token = config::secret_from_environment(config::admin_token_variable)) {
    return token;
  }
  const std::filesystem::path folder = pointer_folder();
  if (folder.empty()) {
    return std::nullopt;
  }
  for (const std::string& address : local_addresses(std::string(url))) {
    if (const auto token_file = follow_pointer(folder / address)) {
      return read_token(*token_file);
    }
  }
  return std::nullopt;
}

} // namespace troupe::transport

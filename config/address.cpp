#include "config/address.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <optional>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

std::optional<std::string> as_ip_address(int family, const std::string& host) {
  in6_addr bytes{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (::inet_pton(family, host.c_str(), &bytes) != 1) {
    return std::nullopt;
  }
  return ::inet_ntop(family, &bytes, text.data(), text.size());
}

std::optional<std::string> as_host(const std::string& text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    return as_ip_address(AF_INET6, text.substr(1, text.size() - 2));
  }
  if (text.find_first_not_of("0123456789.") == std::string::npos) {
    return as_ip_address(AF_INET, text);
  }
  const bool is_name =
      !text.starts_with('-') &&
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  return is_name ? std::optional(text) : std::nullopt;
}

} // namespace

host_port parse_host_port(std::string_view text) {
  if (const std::size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    throw config_error(fmt::format("'{}' is a URL; give only HOST:PORT, without '{}'", text,
                                   text.substr(0, scheme + 3)));
  }
  const std::size_t colon = text.rfind(':');
  const auto host = as_host(lower_case(text.substr(0, colon)));
  if (colon == std::string_view::npos || !host) {
    throw config_error(
        fmt::format("'{}' is not HOST:PORT; write it as in \"127.0.0.1:7400\", "
                    "\"[::1]:7400\" or \"a.example.com:7400\"",
                    text));
  }
  try {
    constexpr std::uint32_t last_port = std::numeric_limits<std::uint16_t>::max();
    return {*host,
            static_cast<std::uint16_t>(parse_whole_number(text.substr(colon + 1), 0, last_port))};
  } catch (const config_error& error) {
    throw config_error(fmt::format("the port {}", error.what()));
  }
}

host_port parse_server_url(std::string_view text) {
  if (text.find('@') != std::string_view::npos) {
    throw config_error("a user and password are not supported; use a client certificate");
  }
  if (!text.starts_with("http://") && !text.starts_with("https://")) {
    throw config_error(
        fmt::format("'{}' is not a URL; write it as in \"https://10.0.0.1:2379\"", text));
  }
  return parse_host_port(text.substr(text.find("//") + 2));
}

port_range parse_port_range(std::string_view text) {
  const auto port_in = [&](std::string_view digits) {
    digits.remove_prefix(std::min(digits.find_first_not_of(' '), digits.size()));
    digits = digits.substr(0, digits.find_last_not_of(' ') + 1);
    try {
      return static_cast<std::uint16_t>(parse_whole_number(digits, 1, 65535));
    } catch (const config_error&) {
      throw config_error(
          fmt::format("'{}' is not a range of ports from 1 to 65535; write it as \"7500-7599\", "
                      "with a plain hyphen",
                      text));
    }
  };
  const std::size_t mark = text.find_first_of("-:");
  const std::uint16_t first = port_in(text.substr(0, mark));
  const std::uint16_t last =
      mark == std::string_view::npos ? first : port_in(text.substr(mark + 1));
  if (first > last) {
    throw config_error(
        fmt::format("{0} is above {1}; give the lower port first, as in \"{1}-{0}\"", first, last));
  }
  return {first, last};
}

std::string to_string(port_range ports) {
  return fmt::format("{}-{}", ports.first, ports.last);
}

std::string transfer_host(const node_settings& node) {
  if (node.listen && !names_every_address(node.listen->host)) {
    return node.listen->host;
  }
  return node.address.host.empty() ? "127.0.0.1" : node.address.host;
}

bool names_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && as_ip_address(AF_INET, host));
}

bool names_every_address(const std::string& host) {
  return host == "0.0.0.0" || host == "::";
}

std::string parse_origin(const std::string& text) {
  std::string origin = text.substr(0, text.find_last_not_of('/') + 1);
  std::ranges::transform(origin, origin.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  const std::size_t scheme = origin.find("://");
  const bool is_origin =
      scheme != std::string::npos && scheme > 0 && origin.rfind('/') == scheme + 2 &&
      origin.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-._:/[]") == std::string::npos;
  if (!is_origin && origin != "*") {
    throw config_error(fmt::format(
        "'{}' is not an origin; write it as in \"https://app.example.com\", with no path, or \"*\" "
        "for all",
        text));
  }
  const std::string_view usual_port = origin.starts_with("https:") ? ":443" : ":80";
  origin.resize(origin.size() - (origin.ends_with(usual_port) ? usual_port.size() : 0));
  return origin;
}

} // namespace troupe::config

#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "config/cluster_settings.hpp"

namespace troupe::transport {
class transfer;
} // namespace troupe::transport

namespace troupe::transport::store {

struct etcd_credentials {
  std::filesystem::path authority;
  config::certificate_files own;
  /// Whether the machine's authorities may vouch for a server as well.
  bool trusts_machine = false;
};

struct etcd_access {
  /// In the order in which they are tried.
  std::vector<std::string> urls;
  std::optional<etcd_credentials> tls;
};

/// Speaks to an etcd cluster through its JSON gateway, and stays with a member while it answers.
class etcd_client {
public:
  using time_point = std::chrono::steady_clock::time_point;

  /// How long one member has to answer one request.
  static constexpr std::chrono::milliseconds patience{1000};

  struct reply {
    /// Absent: nothing came, and `body` says why.
    std::optional<int> status;
    std::string body;
    bool has_timed_out = false;
  };

  explicit etcd_client(etcd_access access);
  etcd_client(const etcd_client&) = delete;
  etcd_client& operator=(const etcd_client&) = delete;
  ~etcd_client();

  /// Tries one member after another, so the request must be safe to repeat. What etcd does not find
  /// gives an empty object. Throws `store_unreachable` at the deadline, and `store_error` if etcd
  /// refuses.
  nlohmann::json call(const std::string& path, const nlohmann::json& request, time_point deadline);

  /// One try, at any URL.
  reply get(const std::string& url);

private:
  reply exchange(const std::string& url, std::chrono::milliseconds timeout);

  std::vector<std::string> urls_;
  std::size_t current_ = 0;
  std::unique_ptr<transfer> transfer_;
};

} // namespace troupe::transport::store

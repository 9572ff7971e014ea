#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <string>

#include "transport/process/child_process.hpp"
#include "transport/store/etcd_log.hpp"
#include "transport/store/store_site.hpp"

namespace troupe::transport::store {

/// One run of this node's member of the cluster's own etcd. Its calls may block for seconds.
class etcd_server {
public:
  /// Throws `std::runtime_error` with one line for an operator.
  explicit etcd_server(const store_site& site);
  etcd_server(const etcd_server&) = delete;
  etcd_server& operator=(const etcd_server&) = delete;
  /// Gives it a moment to hand over if it leads etcd, and then kills it.
  ~etcd_server();

  /// Probes it, and kills it if it has been silent for too long. Present once it has ended: why.
  [[nodiscard]] std::optional<std::string> check();

  [[nodiscard]] bool has_answered() const { return has_answered_; }

private:
  etcd_client client_;
  std::string probe_url_;
  etcd_log log_;
  std::promise<std::string> exit_promise_;
  std::shared_future<std::string> exit_ = exit_promise_.get_future();
  std::optional<child_process> process_;
  bool has_answered_ = false;
  std::uint32_t silent_probes_ = 0;
};

} // namespace troupe::transport::store

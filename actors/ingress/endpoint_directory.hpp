#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "engine/completion/completion_plan.hpp"

namespace troupe::actors {

/// What an ingress needs to serve an endpoint.
struct endpoint_view {
  std::string name;
  /// As the user typed it. Requests may use it in place of the name.
  std::string model;
  std::uint64_t revision = 0;
  engine::model_source source;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
};

struct served_endpoint {
  endpoint_view view;
  engine::completion_planner planner;
  /// Seconds since 1970.
  std::int64_t opened_at = 0;
};

/// Reads an endpoint's tokenizer, template and limits. Throws `engine::model_error`.
std::shared_ptr<const served_endpoint> load_endpoint(const endpoint_view& view);

/// The endpoints that a client may use.
struct endpoint_scope {
  /// Absent: all.
  std::optional<std::vector<std::string>> names;

  [[nodiscard]] bool has(const std::string& endpoint) const;
};

enum class ingress_phase : std::uint8_t { starting, ready, draining };

/// What the ingress actor knows, kept where its I/O thread and its work queues can read it without
/// a message. Any thread may call it.
class endpoint_directory {
public:
  void add(std::shared_ptr<const served_endpoint> endpoint);
  /// Until it is added again, requests for the endpoint get a 503 with this reason.
  void withhold(const std::string& endpoint, std::string reason);
  void remove(const std::string& endpoint);
  void set_view(std::shared_ptr<const cluster::cluster_view> view);
  /// A phase is never left for an earlier one.
  void advance(ingress_phase phase);

  /// By name or model. Without either, the only endpoint. Throws `engine::request_error`, which
  /// names no endpoint outside `scope`.
  [[nodiscard]] std::shared_ptr<const served_endpoint> find(const std::optional<std::string>& model,
                                                            const endpoint_scope& scope = {}) const;
  [[nodiscard]] std::vector<std::shared_ptr<const served_endpoint>> endpoints(
      const endpoint_scope& scope = {}) const;
  /// Null for the first moment after the ingress has started.
  [[nodiscard]] std::shared_ptr<const cluster::cluster_view> view() const;
  [[nodiscard]] bool has_ready_replica(const std::string& endpoint, const std::string& model) const;
  /// What the smallest KV pool among the endpoint's replicas holds, once one has loaded.
  [[nodiscard]] std::optional<std::uint64_t> pool_tokens(const endpoint_view& endpoint) const;
  [[nodiscard]] ingress_phase phase() const;

private:
  struct replica_summary {
    bool has_ready = false;
    std::optional<std::uint64_t> pool_tokens;
  };

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const served_endpoint>> endpoints_;
  std::map<std::string, std::string> withheld_;
  std::shared_ptr<const cluster::cluster_view> view_;
  /// By endpoint and model.
  std::map<std::pair<std::string, std::string>, replica_summary> replicas_;
  ingress_phase phase_ = ingress_phase::starting;
};

} // namespace troupe::actors

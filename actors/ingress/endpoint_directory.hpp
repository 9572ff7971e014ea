#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/ingress/revision_pick.hpp"
#include "actors/ingress/served_endpoint.hpp"
#include "cluster/types/cluster_view.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::actors {

/// The endpoints that a client may use.
struct endpoint_scope {
  /// Absent: all.
  std::optional<std::vector<std::string>> names;
  /// Null: of two revisions, the one with more of the requests.
  std::shared_ptr<revision_pick> pick;

  [[nodiscard]] bool has(const std::string& endpoint) const;
};

/// The two revisions of an endpoint in a rollout.
struct served_pair {
  std::shared_ptr<const served_endpoint> current;
  std::shared_ptr<const served_endpoint> previous;
  cluster::rollout_record rollout;

  bool operator==(const served_pair&) const = default;
};

/// The endpoint exists, so the refusal counts for it.
class endpoint_withheld : public engine::request_error {
public:
  endpoint_withheld(const std::string& endpoint, const std::string& reason)
      : request_error(engine::request_fault::unavailable, "",
                      "The model '" + endpoint + "' cannot be served now: " + reason + "."),
        endpoint_(endpoint) {}

  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

private:
  std::string endpoint_;
};

enum class ingress_phase : std::uint8_t { starting, ready, draining };

inline constexpr const char* shutting_down =
    "The server is shutting down, and takes no new requests.";

/// What the ingress actor knows, kept where its I/O thread and its work queues can read it without
/// a message. Any thread may call it.
class endpoint_directory {
public:
  void add(std::shared_ptr<const served_endpoint> endpoint);
  void add(const served_pair& pair);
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
  /// The cluster's `default_endpoint`. Throws as `find` does.
  [[nodiscard]] std::shared_ptr<const served_endpoint> find_default(
      const endpoint_scope& scope = {}) const;
  [[nodiscard]] std::vector<std::shared_ptr<const served_endpoint>> endpoints(
      const endpoint_scope& scope = {}) const;
  /// Null for the first moment after the ingress has started.
  [[nodiscard]] std::shared_ptr<const cluster::cluster_view> view() const;
  /// As they are now, whatever the revision. Throws `engine::request_error` once it is deleted.
  [[nodiscard]] std::shared_ptr<const config::endpoint_settings> settings_of(
      const std::string& endpoint) const;
  [[nodiscard]] std::vector<config::guard_settings> guards_of(const std::string& endpoint) const {
    return has_guards_ ? settings_of(endpoint)->guards : std::vector<config::guard_settings>();
  }
  [[nodiscard]] bool has_outside_engine() const;
  [[nodiscard]] bool has_rollout() const { return has_rollout_; }
  [[nodiscard]] bool has_probation() const { return has_probation_; }
  /// Whether a request that has failed on this revision could go to another.
  [[nodiscard]] bool has_alternative(const std::string& endpoint, std::uint64_t revision) const;
  [[nodiscard]] bool has_ready_replica(const std::string& endpoint, std::uint64_t revision) const;
  /// It has a ready replica or starts one for a request, and so does its media pool, and the
  /// ingress takes requests.
  [[nodiscard]] bool can_answer(const served_endpoint& endpoint) const;
  /// Absent: a load balancer may send requests here.
  [[nodiscard]] std::optional<std::string_view> why_not_ready() const;
  /// What the smallest KV pool among the endpoint's replicas holds, once one has loaded.
  [[nodiscard]] std::optional<std::uint64_t> pool_tokens(const endpoint_view& endpoint) const;
  [[nodiscard]] ingress_phase phase() const;

private:
  struct replica_summary {
    bool has_ready = false;
    std::optional<std::uint64_t> pool_tokens;
  };

  // These need the lock.
  [[nodiscard]] bool is_ready(const served_endpoint& endpoint) const;
  [[nodiscard]] std::shared_ptr<const served_endpoint> choose(
      const std::shared_ptr<const served_endpoint>& usual, revision_pick* pick) const;
  /// Whether a revision that takes requests has that model.
  [[nodiscard]] bool runs(const served_endpoint& usual, const std::string& model) const;
  void drop_pair(const std::string& endpoint);

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const served_endpoint>> endpoints_;
  std::map<std::string, served_pair> pairs_;
  std::atomic<bool> has_rollout_ = false;
  std::atomic<bool> has_probation_ = false;
  std::atomic<bool> has_guards_ = false;
  std::map<std::string, std::string> withheld_;
  std::shared_ptr<const cluster::cluster_view> view_;
  /// By endpoint and revision.
  std::map<std::pair<std::string, std::uint64_t>, replica_summary> replicas_;
  ingress_phase phase_ = ingress_phase::starting;
};

} // namespace troupe::actors

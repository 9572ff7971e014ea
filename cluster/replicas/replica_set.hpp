#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/replicas/decoder_outlook.hpp"
#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/scaling/concurrency_learner.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

struct launch_worker {
  replica_id replica;
  engine::replica_spec spec;
  std::map<std::string, std::string> env;
};

/// The worker is to finish its sequences, and end.
struct dismiss_worker {
  replica_id replica;
};

/// Call `tick` at this time.
struct await_restart {
  time_point when;
};

using replica_effect = std::variant<launch_worker, dismiss_worker, await_restart, event>;
using replica_effects = std::vector<replica_effect>;

/// Keeps a worker running for each replica that is assigned to one node. It needs no leader.
///
/// A prefill replica takes the role `both` while no decoder is ready, with the worker that it has.
class replica_set {
public:
  /// Starts the replicas that the view's order has added, once their models are here, and drains
  /// those that it has dropped.
  [[nodiscard]] replica_effects follow(const cluster_view& view, time_point now);

  /// Launches the workers, and changes the roles, that are due.
  [[nodiscard]] replica_effects tick(time_point now);

  [[nodiscard]] replica_effects apply(const replica_id& replica, const replica_event& news,
                                      time_point now);

  /// Drains every replica, and starts no more.
  [[nodiscard]] replica_effects close();

  /// Has the replica's worker replaced once it has finished its sequences, or cuts its pause short.
  [[nodiscard]] replica_effects restart(const replica_id& replica, time_point now);

  /// Followers are among them.
  [[nodiscard]] std::vector<replica_view> views() const;

private:
  struct paused {
    time_point until = time_point::min();
  };
  struct starting {};
  struct serving {
    time_point since;
  };

  struct slot {
    assignment order;
    replica_view view;
    /// Absent while the model is being fetched.
    std::optional<engine::replica_spec> spec;
    std::variant<paused, starting, serving> phase = paused{};
    restart_backoff backoff;
    /// It is gone once its worker has ended.
    bool is_retired = false;
    /// For a prefill replica, as of the last view.
    decoder_outlook decoders;
    /// Until it has, a decoder that is not ready may just be slower to load.
    bool has_met_decoder = false;
    /// What its last worker loaded, and for which revision.
    std::optional<std::pair<std::uint64_t, std::string>> last_weights;
    concurrency_learner learner;
    learning_terms terms;
    time_point quiet_until = time_point::min();
  };

  static replica_effects on(slot& replica, const worker_started& news, time_point now);
  static replica_effects on(slot& replica, const worker_loaded& news, time_point now);
  static replica_effects on(slot& replica, const worker_load_changed& news, time_point now);
  static replica_effects on(slot& replica, const worker_kv_changed& news, time_point now);
  static replica_effects on(slot& replica, const worker_costs_changed& news, time_point now);
  static replica_effects on(slot& replica, const worker_health_changed& news, time_point now);
  static replica_effects on(slot& replica, const worker_work_measured& news, time_point now);
  static replica_effects on(slot& replica, const worker_notice& news, time_point now);
  static replica_effects on(slot& replica, const worker_leaving& news, time_point now);
  static replica_effects on(slot& replica, const worker_ended& news, time_point now);

  static void find_model(slot& replica, const cluster_view& view);
  static void watch_followers(slot& replica, const cluster_view& view);
  static void show_concurrency(slot& replica);
  static void choose_role(slot& replica, time_point now, replica_effects& effects);
  /// A GPU cannot lend memory, so one that an ending worker holds has to be waited for.
  [[nodiscard]] bool awaits_gpu_memory(const slot& replica) const;
  void add_gpu_signs(const slot& replica, process_vitals& vitals) const;
  replica_effects keep_only(const std::vector<assignment>& wanted);

  std::map<replica_id, slot> slots_;
  std::vector<engine::gpu_state> gpus_;
  bool is_closed_ = false;
};

} // namespace troupe::cluster

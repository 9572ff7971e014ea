#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cluster/types/views.hpp"

namespace troupe::cluster {

struct endpoint_advice {
  std::uint32_t decoders = 0;
  std::uint32_t prefillers = 0;
  /// Further decoders that may soon be wanted, for which workers are kept started.
  std::uint32_t spares = 0;

  bool operator==(const endpoint_advice&) const = default;
};

/// From the scaler to the planner, which keeps each count within its endpoint's range.
struct scaling_advice {
  /// One that is missing runs its minimum.
  std::map<std::string, endpoint_advice> endpoints;
  /// They are to be emptied, so that their machines can be given up.
  std::set<std::string> leaving_nodes;

  bool operator==(const scaling_advice&) const = default;
};

/// What a count of replicas rests on, in replicas that it would keep fully busy.
struct scale_inputs {
  /// Over the last 20 seconds, and over five minutes.
  double load = 0;
  double usual_load = 0;
  /// What is kept free beside the highest recent load.
  double spare = 0;
  /// For one start-up time ahead. 0 while there is none that can be trusted.
  double forecast = 0;

  bool operator==(const scale_inputs&) const = default;
};

/// How it stands with one role of an endpoint.
struct role_scaling {
  std::string endpoint;
  replica_role role = replica_role::both;
  scale_inputs inputs;
  /// For each replica. 0 while it is not known.
  double concurrency_target = 0;
  double start_seconds = 0;
  std::uint32_t least = 0;
  std::uint32_t most = 0;
  /// By its load, and after the hardware has been shared out.
  std::uint32_t wanted = 0;
  std::uint32_t granted = 0;

  bool operator==(const role_scaling&) const = default;
};

struct machine_resources {
  double cores = 0;
  std::uint64_t memory_bytes = 0;
  double gpus = 0;

  bool operator==(const machine_resources&) const = default;
};

/// What the endpoints will want of the cluster by the time that a new machine could serve.
struct machine_outlook {
  machine_resources wanted;
  /// The part of it for which no node has room.
  machine_resources missing;
  double boot_seconds = 0;
  /// All of that would fit without these.
  std::vector<std::string> idle_nodes;

  bool operator==(const machine_outlook&) const = default;
};

struct scaling_report {
  std::vector<role_scaling> roles;
  machine_outlook machines;

  bool operator==(const scaling_report&) const = default;
};

/// The highest load of an endpoint's role in each ten minutes of the last two weeks.
struct load_record {
  /// Counted from 1970.
  std::int64_t last_slot = 0;
  /// The last is that of `last_slot`. Negative: nobody was watching.
  std::vector<float> peaks;

  bool operator==(const load_record&) const = default;
};

/// What the scaler keeps of an endpoint across restarts.
struct scaling_memory {
  load_record decoders;
  load_record prefillers;
  /// 0 until one has been timed.
  double start_seconds = 0;

  bool operator==(const scaling_memory&) const = default;
};

} // namespace troupe::cluster

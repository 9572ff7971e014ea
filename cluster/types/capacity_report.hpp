#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/model_units.hpp"
#include "cluster/types/views.hpp"
#include "config/endpoint_settings.hpp"

// Amounts are in model units a minute, unless they are named otherwise.

namespace troupe::cluster {

struct replica_capacity {
  replica_id id;
  std::string node;
  replica_role role = replica_role::both;
  replica_state state = replica_state::starting;
  /// What it counts for. Absent: 100, as its kind has not been measured.
  std::optional<double> rated;
  /// By its live costs.
  std::optional<double> measured;
};

struct capacity_report {
  std::string endpoint;
  /// The ratings of its ready replicas, less what they lose by sharing a node's cores.
  double have = 0;
  /// The part of that which does not rest on prefill replicas.
  double have_in_decoders = 0;
  std::map<std::string, double> sales;
  double sold = 0;
  /// In all, those sold included.
  double sellable = 0;
  work_cost used;
  /// Of decoders.
  std::uint32_t floor = 0;
  std::uint32_t maximum = 0;
  /// Absent until it has a reference replica.
  std::optional<std::string> reference;
  /// These two are absent until a replica has loaded, and estimates until there is a reference.
  std::optional<price_list> prices;
  std::optional<latency_targets> targets;
  config::target_settings stated_targets;
  /// What `have` comes to if it all goes to prompts, or all to output, of typical requests. A model
  /// that generates nothing lacks the second.
  std::optional<double> input_tokens_per_second;
  std::optional<double> output_tokens_per_second;
  /// In place of those two, for a model whose work is counted in rows.
  std::optional<double> rows_per_second;
  /// What any request costs at least.
  double least_units = 0;
  /// Of the price of a typical request.
  std::optional<double> prefill_share;
  std::vector<replica_capacity> replicas;
};

} // namespace troupe::cluster

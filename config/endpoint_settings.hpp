#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/runtime_settings.hpp"

namespace troupe::config {

enum class device_choice : std::uint8_t { automatic, cpu, cuda };

enum class quantize_choice : std::uint8_t { none, int8 };

using label_set = std::map<std::string, std::string>;

struct replica_range {
  std::uint32_t min = 1;
  std::uint32_t max = 1;

  bool operator==(const replica_range&) const = default;
};

struct split_replicas {
  replica_range prefill;
  replica_range decode;

  bool operator==(const split_replicas&) const = default;
};

/// What each worker is granted. Absent: a share of its node.
struct resource_settings {
  std::optional<std::uint32_t> cpus;
  /// The machine's own. On a CPU it is for weights and KV cache together.
  std::optional<std::uint64_t> memory_bytes;
  /// For all the workers of a replica together. Below 1, it is a share of one GPU's memory.
  std::optional<double> gpus;

  bool operator==(const resource_settings&) const = default;
};

/// What an endpoint promises each request. Absent: derived from its reference replica.
struct target_settings {
  std::optional<double> first_token_seconds;
  /// After the first, on average over the answer.
  std::optional<double> tokens_per_second;

  bool operator==(const target_settings&) const = default;
};

/// None of these needs new workers when it changes.
struct scaling_settings {
  /// Present: the range is in requests at once, and `replicas` only bounds what that can come to.
  std::optional<replica_range> concurrency;
  /// For each replica. Absent: learned.
  std::optional<std::uint32_t> concurrency_target;
  /// For how long a replica must have been needless before it ends. Absent: five minutes.
  std::optional<double> scale_down_seconds;
  /// Present: a new revision gets this percentage of requests, and keeps it. Absent: in steps.
  std::optional<std::uint32_t> traffic;

  bool operator==(const scaling_settings&) const = default;
};

/// Of an endpoint whose model takes pictures.
struct media_settings {
  /// Of its pool. Absent: the usual range.
  std::optional<replica_range> replicas;
  /// What each worker of the pool is granted, and where.
  resource_settings resources;
  label_set node_labels;
  /// Pictures may be fetched from these. See `lists_host`.
  std::vector<std::string> hosts;

  bool operator==(const media_settings&) const = default;
};

enum class guard_side : std::uint8_t { input, output, both };

/// A classifier that reads what goes into an LLM or comes out of it.
struct guard_settings {
  std::string endpoint;
  guard_side on = guard_side::both;
  /// A text is blocked if its score for this label is `threshold` or more.
  std::string label;
  double threshold = 0.5;
  /// A text passes if the classifier gives no verdict within `timeout_seconds`.
  bool fails_open = false;
  double timeout_seconds = 10;

  [[nodiscard]] bool reads(guard_side side) const { return on == side || on == guard_side::both; }
  bool operator==(const guard_settings&) const = default;
};

/// What each ingress keeps on its disk of an endpoint's requests and replies.
struct request_log_settings {
  /// The share of requests.
  double sample = 1;
  double keep_seconds = 7 * 86'400;
  std::uint64_t max_bytes = 10ULL << 30U;

  bool operator==(const request_log_settings&) const = default;
};

/// One model, served under one name.
struct endpoint_settings {
  std::string name;
  /// A Hugging Face id with an optional `@revision`, a folder, a file or a URL. For a `remote`
  /// runtime it is what the host calls the model.
  std::string model;
  replica_range replicas;
  device_choice device = device_choice::automatic;
  quantize_choice quantize = quantize_choice::none;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
  /// Absent: derived from the memory at hand.
  std::optional<std::uint32_t> kv_blocks;
  resource_settings resources;
  /// A node must have all of these to run a replica.
  label_set node_labels;
  /// Added to each worker's environment.
  std::map<std::string, std::string> env;
  /// Present: the endpoint has these replicas, and `replicas` is not used.
  std::optional<split_replicas> split;
  target_settings targets;
  runtime_settings runtime;
  scaling_settings scaling;
  /// The workers of each replica. Absent: the fewest that fit.
  std::optional<std::uint32_t> tensor_parallel;
  /// Those of a prefill replica. Absent: the same.
  std::optional<std::uint32_t> prefill_tensor_parallel;
  media_settings media;
  std::vector<guard_settings> guards;
  std::optional<request_log_settings> request_log;

  bool operator==(const endpoint_settings&) const = default;
};

/// `workers`, with those settings of `live` that running workers can take on: counts, targets,
/// scaling, guards, media hosts and the request log. A replica keeps its role, so counts stay if
/// only one of the two is split.
endpoint_settings with_live_keys(endpoint_settings workers, const endpoint_settings& live);

std::string_view to_string(device_choice device);

/// The last part of the model's path without its revision, with `-` for what a name cannot hold.
std::string default_endpoint_name(std::string_view model);

// Each of these throws `config_error`, with a text that is to follow the name of the flag or key.

/// A name is safe in a URL's path and in a header.
std::string parse_endpoint_name(std::string_view text);
replica_range parse_replicas(std::string_view text);
device_choice parse_device(std::string_view text);
double parse_gpus(std::string_view text);
std::uint32_t parse_tensor_parallel(std::string_view text);
quantize_choice parse_quantize(std::string_view text);
std::uint32_t parse_max_context(std::string_view text);
std::uint32_t parse_kv_blocks(std::string_view text);

} // namespace troupe::config

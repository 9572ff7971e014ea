#pragma once

#include <filesystem>
#include <string>

#include "cluster/types/desired_state.hpp"

// The files that each format has left, and what they hold.

namespace troupe::transport::store {

namespace fs = std::filesystem;

/// Written by the first release. Never change these files: users have their likes.
inline const fs::path format_1 = fs::path(TROUPE_SOURCE_DIR) / "test/transport/store/format-1";

/// What those files hold. No field of that release has its default.
inline cluster::desired_state format_1_state() {
  const config::node_settings node{.name = "a",
                                   .address = {"10.0.0.1", 7400},
                                   .listen = {{"0.0.0.0", 7401}},
                                   .http = {{"::1", 8000}},
                                   .admin_http = {{"localhost", 8001}},
                                   .controller = true,
                                   .rack = "r1",
                                   .region = "west",
                                   .labels = {{"disk", "fast"}},
                                   .cpus = 8,
                                   .memory_bytes = 1ULL << 35U};
  const config::endpoint_settings endpoint{.name = "chat",
                                           .model = "maker/model@main",
                                           .replicas = {2, 5},
                                           .device = config::device_choice::cpu,
                                           .quantize = config::quantize_choice::int8,
                                           .max_context = 4096,
                                           .kv_blocks = 512,
                                           .resources = {4, 1ULL << 33U},
                                           .node_labels = {{"disk", "fast"}},
                                           .env = {{"GREETING", "grüß"}}};
  return {.term = 7,
          .version = 12,
          .nodes = {{node, cluster::drain_mode::forced}},
          .endpoints = {{endpoint, 11, 9}},
          .tenants = {{"search", std::string(64, 'a')}},
          .tokens = {{"pager", std::string(64, 'b'), cluster::admin_role::operate}}};
}

/// Likewise, of the release that brought format 2.
inline const fs::path format_2 = format_1.parent_path() / "format-2";

inline cluster::desired_state format_2_state() {
  cluster::desired_state state = format_1_state();
  cluster::endpoint_record& endpoint = state.endpoints[0];
  endpoint.settings.targets = {1.5, 20};
  endpoint.reference = {"chat-0 on a", {0.1, 0.2, 0.3, 0.4, 0.5, 256}, {1, 2, 3, 4, 5, 6.5}};
  endpoint.ratings = {{"a", "maker/model@main", config::quantize_choice::int8, 4, 87.5}};
  config::tenant_settings& tenant = state.tenants[0];
  tenant.keys = {{"ci", std::string(64, 'c'), 1'800'000'000}, {"ci", std::string(64, 'd')}};
  tenant.endpoints = {"chat"};
  tenant.limits = {600, 100'000, 50.5};
  tenant.provisioned = {{"chat", 100}};
  return state;
}

inline const fs::path format_3 = format_1.parent_path() / "format-3";

inline cluster::desired_state format_3_state() {
  cluster::desired_state state = format_2_state();
  state.default_endpoint = "chat";
  state.endpoints[0].settings.runtime = {.kind = config::runtime_kind::command,
                                         .independent_rows = true,
                                         .hang_timeout_seconds = 45,
                                         .command = {"server", "--port={port}"},
                                         .protocol = config::outside_protocol::open_inference,
                                         .probe = config::probe_settings{"/probe", "{}"},
                                         .slots = 3,
                                         .url = "https://models.example/v1",
                                         .key_env = "MODEL_KEY"};
  return state;
}

inline const fs::path format_4 = format_1.parent_path() / "format-4";

inline cluster::desired_state format_4_state() {
  cluster::desired_state state = format_3_state();
  cluster::endpoint_record& endpoint = state.endpoints[0];
  endpoint.previous = {endpoint.settings, 2, "abc", "it cannot start", 5};
  endpoint.settings.replicas.min = 0;
  endpoint.settings.scaling = {config::replica_range{0, 64}, 8, 90, 10};
  endpoint.weights = "def";
  endpoint.rollout = {.id = 5, .percent = 25, .goal = 50, .makes_room = true, .is_rollback = true};
  return state;
}

inline const fs::path format_5 = format_1.parent_path() / "format-5";

inline cluster::desired_state format_5_state() {
  cluster::desired_state state = format_4_state();
  state.nodes.at(0).settings.gpus = {0, 3};
  config::endpoint_settings& settings = state.endpoints[0].settings;
  settings.device = config::device_choice::cuda;
  settings.resources.gpus = 0.5;
  settings.tensor_parallel = 2;
  settings.prefill_tensor_parallel = 4;
  return state;
}

inline const fs::path format_6 = format_1.parent_path() / "format-6";

inline cluster::desired_state format_6_state() {
  cluster::desired_state state = format_5_state();
  config::endpoint_settings& settings = state.endpoints[0].settings;
  settings.media = {config::replica_range{0, 4}, {2, 1U << 30U}, {{"pool", "a"}}, {"*.example"}};
  settings.guards = {{"toxicity", config::guard_side::output, "toxic", 0.75, true, 2.5}};
  const config::endpoint_settings pool{.name = settings.name + "+media",
                                       .model = settings.model,
                                       .runtime = {.kind = config::runtime_kind::media}};
  state.endpoints.insert(state.endpoints.begin() + 1, {pool, 5, 5});
  return state;
}

inline const fs::path format_7 = format_1.parent_path() / "format-7";

inline cluster::desired_state format_7_state() {
  cluster::desired_state state = format_6_state();
  state.endpoints[0].settings.request_log = {0.25, 3'600, 1U << 30U};
  state.finalized_format = 7;
  return state;
}

} // namespace troupe::transport::store

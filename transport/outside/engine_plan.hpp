#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/types/replica.hpp"
#include "transport/outside/preset.hpp"

namespace troupe::transport::outside {

/// How to reach a running engine.
struct engine_address {
  /// A job's route follows it.
  std::string base;
  /// Sent as a bearer token, unless it is empty.
  std::string key;
  /// The engine's own name for the model.
  std::string model;
  bool is_remote = false;
};

/// What is drawn anew for each start of a server.
struct server_site {
  std::uint16_t port = 0;
  std::string key;
  /// An empty folder for Triton's model repository.
  std::filesystem::path repository;
};

/// An endpoint's settings and its preset, worked out for one replica.
struct engine_plan {
  preset kind;
  /// Starting with the program's name. Empty for a remote engine.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;
  engine_address address;
  std::string probe_url;
  /// Empty: the probe is a GET.
  std::string probe_body;
  /// Not if the engine does one thing at a time, so that probes wait for the job before them.
  bool has_probe_slot = true;
  engine::replica_facts facts;
};

/// Throws `engine::model_error`. A remote engine needs no `site`.
engine_plan plan_engine(const engine::replica_spec& spec, const server_site& site);

} // namespace troupe::transport::outside

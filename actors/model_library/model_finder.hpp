#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>

#include "actors/model_library/model_exchange.hpp"
#include "cluster/models/fetch_order.hpp"

namespace troupe::actors {

class model_leases;

struct known_model {
  cluster::model_edition edition;
  engine::model_source source;
};

/// Carries out the library's orders. Several threads may call it at once.
class model_finder {
public:
  struct settings {
    /// Null for a node that can have no peers. It hashes no files at a path.
    model_exchange* exchange = nullptr;
    /// Where it notes the copies that it has served and what it leases, if it has an exchange.
    std::filesystem::path folder;
    /// One that has been found already.
    std::optional<known_model> known;
  };

  /// Throws `config::config_error` for a bad TROUPE_CACHE_LIMIT.
  explicit model_finder(settings wanted);

  /// Call it before `run`, in the order in which they were given. Returns at once.
  void announce(const cluster::fetch_order& order) const;

  /// Blocks until done, or soon after it is asked to stop.
  [[nodiscard]] cluster::fetch_result run(const cluster::fetch_order& order,
                                          const std::stop_token& stop) const;

private:
  class job;

  settings settings_;
  std::shared_ptr<model_leases> leases_;
};

} // namespace troupe::actors

#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>

#include "actors/model_library/model_exchange.hpp"
#include "cluster/models/fetch_order.hpp"

namespace troupe::actors {

struct known_model {
  cluster::model_edition edition;
  engine::model_source source;
};

/// Carries out the library's orders. Several threads may call it at once.
class model_finder {
public:
  struct settings {
    /// Null for a node that can have no peers. Its models need no versions, and are not hashed.
    model_exchange* exchange = nullptr;
    /// Where it notes the copies that it has served, if it has an exchange.
    std::filesystem::path folder;
    /// One that has been found already.
    std::optional<known_model> known;
  };

  explicit model_finder(settings wanted) : settings_(std::move(wanted)) {}

  /// Blocks until done, or soon after it is asked to stop.
  [[nodiscard]] cluster::fetch_result run(const cluster::fetch_order& order,
                                          const std::stop_token& stop) const;

private:
  class job;

  settings settings_;
};

} // namespace troupe::actors

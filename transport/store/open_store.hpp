#pragma once

#include <memory>
#include <optional>

#include "cluster/types/event.hpp"
#include "transport/store/record_store.hpp"
#include "transport/store/store_site.hpp"

namespace troupe::transport::store {

struct opened_store {
  std::unique_ptr<record_store> store;
  /// What became of a SQLite file that the cluster has outgrown.
  std::optional<cluster::event> event;
};

/// Opens the kind of store that the config file calls for. It blocks, and throws `store_error` or
/// `std::system_error`; trying again is safe.
opened_store open_store(const store_site& site);

} // namespace troupe::transport::store

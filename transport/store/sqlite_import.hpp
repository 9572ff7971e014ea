#pragma once

#include <filesystem>
#include <optional>

#include "cluster/types/event.hpp"
#include "transport/store/etcd_store.hpp"

namespace troupe::transport::store {

/// Moves the records of `file`, if there is such a file, into etcd, and renames it `FILE.old`. It
/// deposes a leader that has only seeded etcd. If an operator has changed the state there already,
/// that stays, and the file's goes into the backup `FILE.backup`.
///
/// The event's message follows the node's name. Throws as `open_store` does, and may be cut short
/// at any point.
std::optional<cluster::event> import_sqlite_file(const std::filesystem::path& file,
                                                 etcd_store& etcd);

} // namespace troupe::transport::store

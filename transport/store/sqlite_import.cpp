#include "transport/store/sqlite_import.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "transport/files/durable_file.hpp"
#include "transport/store/backup_file.hpp"
#include "transport/store/sqlite_store.hpp"
#include "transport/store/state_record.hpp"

namespace troupe::transport::store {
namespace {

/// Holds the heading of a backup of what was imported, so that a second try knows its own work.
constexpr const char* import_key = "imported";

bool gives_way(const std::optional<cluster::desired_state>& present,
               const cluster::desired_state& imported) {
  return !present || (present->is_untouched() && present->version <= imported.version);
}

/// Replicas of the seed may be running, and must not pass for those of other settings.
void supersede(cluster::desired_state& state, const cluster::desired_state& seed) {
  state.term = std::max(state.term, seed.term);
  for (cluster::endpoint_record& endpoint : state.endpoints) {
    const cluster::endpoint_record* seeded = find_named(seed.endpoints, endpoint.settings.name);
    if (seeded != nullptr && seeded->revision == endpoint.revision &&
        seeded->settings != endpoint.settings) {
      endpoint.version = ++state.version;
      endpoint.revision = endpoint.version;
    }
  }
}

/// False if etcd has a state of its own.
bool copy_records(record_store& source, cluster::desired_state state, const std::string& mark,
                  etcd_store& etcd) {
  if (!gives_way(load_state(etcd), state)) {
    return false;
  }
  if (!etcd.usurp()) {
    throw store_unreachable("another controller was elected before this one could import");
  }
  // Only now can nobody else change it.
  const std::optional<cluster::desired_state> seed = load_state(etcd);
  if (!gives_way(seed, state)) {
    return false;
  }
  if (seed) {
    supersede(state, *seed);
  }
  record_changes changes = changes_for(state);
  changes.emplace(import_key, mark);
  for (auto& [key, value] : source.list("")) {
    changes.emplace(key, std::move(value));
  }
  etcd.save(changes);
  return true;
}

std::optional<cluster::event> move_state(const std::filesystem::path& file, record_store& source,
                                         etcd_store& etcd) {
  const std::optional<cluster::desired_state> state = load_state(source);
  if (!state) {
    return std::nullopt;
  }
  const std::string backup = encode_backup(*state);
  const std::string mark = backup.substr(0, backup.find('\n'));
  if (etcd.load(import_key) == mark || copy_records(source, *state, mark, etcd)) {
    return cluster::event{.kind = "store_imported",
                          .message = fmt::format("moved version {} of the state from {} into etcd",
                                                 state->version, file.string())};
  }
  const std::string backup_file = file.string() + ".backup";
  replace_file(backup_file, backup);
  return cluster::event{
      .kind = "store_not_imported",
      .message = fmt::format("did not import {}, since the state in etcd has been changed "
                             "already; to go back to the file's, restore the backup {}",
                             file.string(), backup_file)};
}

} // namespace

std::optional<cluster::event> import_sqlite_file(const std::filesystem::path& file,
                                                 etcd_store& etcd) {
  if (!std::filesystem::exists(file)) {
    return std::nullopt;
  }
  const std::unique_ptr<record_store> source = open_sqlite_store(file);
  if (!source->campaign()) {
    throw store_error(fmt::format("cannot import {}: another process leads on it", file.string()));
  }
  std::optional<cluster::event> event = move_state(file, *source, etcd);
  std::filesystem::rename(file, file.string() + ".old");
  return event;
}

} // namespace troupe::transport::store

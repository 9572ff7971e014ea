#include "transport/store/open_store.hpp"

#include <thread>

#include <fmt/core.h>

#include "transport/store/etcd_store.hpp"
#include "transport/store/sqlite_import.hpp"
#include "transport/store/sqlite_store.hpp"
#include "transport/store/state_record.hpp"

namespace troupe::transport::store {
namespace {

/// For a controller that has a SQLite file. A leader that seeded etcd first would do no lasting
/// harm, but would end the replicas that the config file does not list.
constexpr std::chrono::seconds importer_head_start{1};

} // namespace

opened_store open_store(const store_site& site) {
  const store_kind kind = site.kind();
  if (kind != store_kind::own_etcd && site.has_etcd_data()) {
    // The other store would be seeded from the file, and every change since would be undone.
    throw store_error(
        fmt::format("the cluster's state is in the controllers' own etcd, which the config file no "
                    "longer calls "
                    "for; undo the edit, or take a backup first, remove {} and restore",
                    site.etcd_folder().string()));
  }
  if (kind == store_kind::sqlite) {
    return {open_sqlite_store(site.sqlite_file())};
  }
  // Only a shared etcd needs the name, and renaming a cluster should not hide its state.
  const std::string prefix =
      kind == store_kind::own_etcd ? "/troupe/" : fmt::format("/troupe/{}/", site.cluster.name);
  auto etcd = std::make_unique<etcd_store>(site.access(), prefix, site.self.name);
  std::optional<cluster::event> event = import_sqlite_file(site.sqlite_file(), *etcd);
  if (!etcd->load(state_key)) {
    std::this_thread::sleep_for(importer_head_start);
  }
  return {std::move(etcd), std::move(event)};
}

} // namespace troupe::transport::store

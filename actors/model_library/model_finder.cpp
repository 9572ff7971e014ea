#include "actors/model_library/model_finder.hpp"

#include <tuple>
#include <vector>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/model_library/find_model.hpp"
#include "actors/model_library/hub_copies.hpp"
#include "actors/model_library/model_leases.hpp"
#include "actors/model_library/model_size.hpp"
#include "cluster/models/peer_claims.hpp"
#include "config/model_address.hpp"
#include "engine/cache/eviction.hpp"
#include "transport/console/status_line.hpp"
#include "transport/hub/names.hpp"

namespace troupe::actors {
namespace {

namespace fs = std::filesystem;
using cluster::fetched_model;

/// Files that have been found, and are safe from eviction for as long as this lives.
struct candidate {
  transport::resolved_model found;
  std::shared_ptr<engine::cache_lease> lease;
  transport::inventory inventory;
  /// Of files that may change, from before they were hashed.
  std::map<fs::path, std::string> stamps;
  bool is_original = false;
  /// Empty for a path on a node that can have no peers.
  std::string version;
};

} // namespace

class model_finder::job {
public:
  job(const settings& finder, model_leases& leases, const cluster::fetch_order& order,
      const std::stop_token& stop)
      : finder_(finder), leases_(leases), order_(order), stop_(stop) {}

  fetched_model run() {
    try {
      return std::visit(*this, order_.task);
    } catch (const engine::disk_full&) {
      // Two models that each keep half of the disk would fail for ever.
      leases_.keep_attempt(order_.edition, {});
      throw;
    } catch (const std::exception&) {
      std::set<std::string> entries = lease_->entries();
      for (const auto& each : attempts_) {
        entries.merge(each->entries());
      }
      leases_.keep_attempt(order_.edition, entries);
      throw;
    }
  }

  fetched_model operator()(const cluster::find_any& task) {
    if (finder_.known && finder_.known->edition == order_.edition) {
      return measure(finder_.known->source);
    }
    if (transport::is_commit(task.pinned)) {
      return from_origin({.model = order_.edition.model, .commit = task.pinned}, task.pinned);
    }
    if (is_address_ && !task.pinned.empty()) {
      const std::optional<candidate> cached = look_in_cache(task.pinned);
      return cached ? accept(*cached) : from_origin({order_.edition.model}, task.pinned);
    }
    try {
      return accept(look_up({order_.edition.model}, cluster::is_path(order_.edition)));
    } catch (const transport::model_absent&) {
      const auto copy = finder_.exchange != nullptr ? notes_.recall(subject_) : std::nullopt;
      if (copy) {
        store_.keep(*copy);
      }
      if (!copy || !fs::exists(*copy)) {
        throw;
      }
      fetched_model model = accept(look_up({*copy}, false));
      model.is_remembered = true;
      return model;
    }
  }

  fetched_model operator()(const cluster::find_version& task) {
    peer_ = model_exchange::copy_order{task.version, task.holder, label_};
    if (transport::is_commit(task.version)) {
      return from_origin({.model = order_.edition.model, .commit = task.version}, task.version);
    }
    if (const std::optional<candidate> cached = look_in_cache(task.version)) {
      return accept(*cached);
    }
    std::string cause;
    const std::optional<candidate> own = look_at_own_files(cause);
    if (own && own->version == task.version) {
      return accept(*own);
    }
    if (own && !is_address_) {
      cause = ", since what it finds there itself is different";
    }
    try {
      fetched_model model = copy_from_peer(own);
      model.notice = copy_notice() + cause;
      return model;
    } catch (const engine::disk_full&) {
      throw;
    } catch (const engine::model_error& error) {
      if (!is_address_) {
        throw;
      }
      give_up_on_peer(error);
    }
    return from_origin({order_.edition.model}, task.version);
  }

  fetched_model operator()(const cluster::prepare_model& task) {
    fetched_model model = task.model;
    prepare_source(model.source, task.need, *lease_, stop_);
    leases_.add(order_.edition, lease_->entries());
    return model;
  }

  fetched_model operator()(const cluster::cache_needs& /*task*/) {
    if (leases_.release_the_rest()) {
      engine::trim_cache();
    }
    return {};
  }

private:
  /// With a lease of its own, so that a version that is turned down is not kept.
  candidate look_up(transport::model_request request, bool is_original) {
    candidate result{.found = open(request), .lease = request.lease, .is_original = is_original};
    if (result.found.commit || (finder_.exchange == nullptr && !is_address_)) {
      result.version = result.found.commit.value_or("");
      return result;
    }
    for (const auto& [name, file] : result.found.layout.files) {
      if (is_original && !name.ends_with('/')) {
        result.stamps[file] = transport::stamp_of(file);
      }
    }
    result.inventory = take_inventory(result.found.layout, label_, store_, on_progress_);
    result.version = version_of(result.inventory);
    return result;
  }

  transport::resolved_model open(transport::model_request& request) {
    request.wishes.runtime = order_.runtime;
    request.lease = std::make_shared<engine::cache_lease>();
    if (!request.spares_server) {
      attempts_.push_back(request.lease);
    }
    if (peer_) {
      request.lender = [this](const auto& repository, const auto& cache) {
        borrow(repository, cache);
      };
    }
    return open_model(request, stop_);
  }

  fetched_model accept(const candidate& chosen) {
    fetched_model model = measure(chosen.found);
    model.version = chosen.version;
    if (finder_.exchange != nullptr) {
      if (!chosen.found.commit) {
        finder_.exchange->shelve(chosen.inventory, chosen.found.layout, chosen.stamps);
        model.is_original = chosen.is_original;
      }
      lend_repositories(*finder_.exchange, chosen.version, choice_, chosen.found.repositories);
    }
    if (is_address_) {
      store_.note("version " + chosen.version, chosen.found.path);
    }
    model.notice = has_borrowed_ ? copy_notice() : "";
    lease_what_follows(model.source, *chosen.lease);
    leases_.add(order_.edition, chosen.lease->entries());
    return model;
  }

  /// A version that the address has meant on this machine, however it has moved since.
  std::optional<candidate> look_in_cache(const std::string& version) {
    const auto path = is_address_ ? store_.recall("version " + version) : std::nullopt;
    if (!path) {
      return std::nullopt;
    }
    try {
      candidate cached = look_up({.model = *path, .spares_server = true}, false);
      return cached.version == version ? std::optional(std::move(cached)) : std::nullopt;
    } catch (const engine::model_error& error) {
      spdlog::debug("the cache no longer has version {}: {}", version, error.what());
      return std::nullopt;
    }
  }

  /// What is at the path, or what the address meant last time. It asks no server.
  std::optional<candidate> look_at_own_files(std::string& cause) {
    try {
      return look_up({.model = order_.edition.model, .spares_server = true},
                     cluster::is_path(order_.edition));
    } catch (const transport::model_absent&) {
      // That is what copies are for, and needs no words.
      cause.clear();
    } catch (const engine::model_error& error) {
      cause = fmt::format(", since it cannot use it itself: {}", error.what());
    }
    return std::nullopt;
  }

  fetched_model copy_from_peer(const std::optional<candidate>& own) {
    model_exchange::copy_order order = *peer_;
    if (own) {
      order.own_files = files_by_hash(own->inventory, own->found.layout);
    }
    transport::inventory inventory;
    fs::path path;
    store_.write_with_room([&] {
      inventory = finder_.exchange->copy(order, store_, on_progress_);
      path = assemble_model(inventory, store_);
    });
    transport::model_request request{path};
    candidate copy{.found = open(request),
                   .lease = request.lease,
                   .inventory = inventory,
                   .version = order.version};
    copy.lease->hold_all(lease_->entries());
    copy.found.layout.files.clear();
    for (const transport::inventory_item& item : inventory.items) {
      copy.found.layout.files[item.name] = store_.blob(item.key());
    }
    fetched_model model = accept(copy);
    notes_.note(subject_, path);
    if (is_address_) {
      note_address(store_, order_.edition.model, order_.runtime, path);
    }
    return model;
  }

  /// For the hub, the peer is asked on the way.
  fetched_model from_origin(transport::model_request request, const std::string& version) {
    try {
      const candidate fetched = look_up(std::move(request), false);
      if (fetched.version != version) {
        throw engine::model_error(
            fmt::format("{} no longer means the deployed version; restart endpoint {}", label_,
                        order_.edition.endpoint));
      }
      return accept(fetched);
    } catch (const engine::disk_full&) {
      throw;
    } catch (const engine::model_error& error) {
      if (peer_failure_.empty()) {
        throw;
      }
      throw engine::model_error(fmt::format("{}; before that: {}", error.what(), peer_failure_));
    }
  }

  void borrow(const transport::repository_reference& repository,
              const transport::repository_cache& cache) {
    try {
      if (peer_failure_.empty() &&
          borrow_repository(*finder_.exchange, *peer_, choice_, repository, cache, on_progress_)) {
        has_borrowed_ = true;
      }
    } catch (const engine::disk_full&) {
      throw;
    } catch (const engine::model_error& error) {
      give_up_on_peer(error);
    }
  }

  void give_up_on_peer(const engine::model_error& error) {
    peer_failure_ = transport::printable(error.what(), 1000);
    spdlog::info("{}; its origin is asked instead", peer_failure_);
  }

  [[nodiscard]] std::string copy_notice() const {
    return fmt::format("has copied {} from node {}", label_, peer_->holder);
  }

  const settings& finder_;
  model_leases& leases_;
  const cluster::fetch_order& order_;
  const std::stop_token& stop_;
  std::string label_ = config::shown_model(order_.edition.model);
  bool is_address_ = config::is_model_address(order_.edition.model);
  std::string subject_ = source_key(order_.edition);
  std::string choice_ = fmt::format("{} {}", order_.runtime ? to_string(*order_.runtime) : "any",
                                    order_.edition.model);
  transport::progress_listener on_progress_ = stoppable_printer(stop_);
  std::shared_ptr<engine::cache_lease> lease_ = std::make_shared<engine::cache_lease>();
  transport::model_store store_ = transport::model_store::in_cache(lease_);
  transport::model_store notes_{finder_.folder};
  std::vector<std::shared_ptr<engine::cache_lease>> attempts_;
  /// Present if the order names a holder.
  std::optional<model_exchange::copy_order> peer_;
  std::string peer_failure_;
  bool has_borrowed_ = false;
};

model_finder::model_finder(settings wanted) : settings_(std::move(wanted)) {
  std::ignore = engine::given_cache_limit();
  leases_ = std::make_shared<model_leases>(
      settings_.exchange != nullptr ? std::optional(settings_.folder / "leases") : std::nullopt);
}

void model_finder::announce(const cluster::fetch_order& order) const {
  if (const auto* needs = std::get_if<cluster::cache_needs>(&order.task)) {
    leases_->want(*needs);
  }
}

cluster::fetch_result model_finder::run(const cluster::fetch_order& order,
                                        const std::stop_token& stop) const {
  constexpr std::size_t longest_message = 4000;
  try {
    return job(settings_, *leases_, order, stop).run();
  } catch (const transport::model_absent& error) {
    return cluster::fetch_failure{error.what(), true};
  } catch (const std::exception& error) {
    return cluster::fetch_failure{transport::printable(error.what(), longest_message)};
  }
}

} // namespace troupe::actors

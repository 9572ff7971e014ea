#include "actors/model_library/hub_copies.hpp"

#include <fmt/core.h>

#include "config/sha256.hpp"
#include "transport/hub/snapshot_offer.hpp"

namespace troupe::actors {
namespace {

std::string key_of_offer(const std::string& repository, const std::string& choice) {
  return config::sha256_hex(fmt::format("hub {} {}", repository, choice));
}

} // namespace

void lend_repositories(model_exchange& exchange, const std::string& version,
                       const std::string& choice,
                       const std::vector<transport::repository_share>& repositories) {
  for (const transport::repository_share& share : repositories) {
    const transport::repository_cache cache(transport::hub_settings_from_environment().cache,
                                            share.id);
    if (const auto offer = offer_snapshot(cache, share.commit, share.names)) {
      std::map<std::string, std::filesystem::path> blobs;
      for (const transport::remote_file& file : offer->files) {
        blobs[file.hash] = cache.blob(file.hash);
      }
      exchange.shelve_list(version, key_of_offer(share.id, choice), to_text(*offer), blobs);
    }
  }
}

bool borrow_repository(model_exchange& exchange, const model_exchange::copy_order& order,
                       const std::string& choice, const transport::repository_reference& repository,
                       const transport::repository_cache& cache,
                       const transport::progress_listener& on_progress) {
  const transport::snapshot_offer offer = transport::parse_snapshot_offer(
      exchange.pull_list(order, key_of_offer(repository.id, choice), on_progress));
  if (cache.commit_of(repository.revision).value_or(offer.commit) != offer.commit) {
    return false;
  }
  const auto complete = [&](const transport::remote_file& file,
                            const std::filesystem::path& partial,
                            const transport::progress_listener& listener) {
    exchange.pull_file(order, {file.name, file.hash, file.size}, transport::blob_file(partial),
                       listener);
  };
  // One file at a time, since one fills as much of the link as a heartbeat can wait for.
  accept_snapshot(cache, offer, {repository.id, complete, 1}, on_progress);
  cache.note_commit(repository.revision, offer.commit);
  return true;
}

} // namespace troupe::actors

#include "cluster/routing/sequence_table.hpp"

#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::cluster {

std::vector<engine::sequence_id> sequence_table::open(attempt_id attempt, std::uint32_t sequences) {
  invariant(sequences > 0, "an attempt has a sequence");
  invariant(!holds(attempt), "an attempt is assigned once");
  std::vector<engine::sequence_id>& ids = attempts_[attempt];
  for (std::uint32_t position = 0; position < sequences; ++position) {
    ids.push_back(unused_id());
    owners_.emplace(ids.back(), owner{attempt, position});
  }
  return ids;
}

std::optional<attempt_update> sequence_table::deliver(engine::sequence_update update) {
  const auto found = owners_.find(update.id);
  if (found == owners_.end()) {
    return std::nullopt;
  }
  const owner addressee = found->second;
  if (update.end) {
    release(update.id);
  }
  return attempt_update{addressee.attempt, addressee.position, std::move(update)};
}

std::vector<engine::sequence_id> sequence_table::cancel(attempt_id attempt,
                                                        std::optional<std::uint32_t> sequence) {
  const auto found = attempts_.find(attempt);
  if (found == attempts_.end()) {
    return {};
  }
  std::vector<engine::sequence_id> ids = found->second;
  if (sequence) {
    std::erase_if(ids, [&](engine::sequence_id id) { return owners_.at(id).position != sequence; });
  }
  for (const engine::sequence_id id : ids) {
    release(id);
  }
  return ids;
}

void sequence_table::release(engine::sequence_id id) {
  const auto attempt = attempts_.find(owners_.at(id).attempt);
  owners_.erase(id);
  std::erase(attempt->second, id);
  if (attempt->second.empty()) {
    attempts_.erase(attempt);
  }
}

} // namespace troupe::cluster

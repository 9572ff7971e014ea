#include "actors/ingress/completion_exchange.hpp"

namespace troupe::actors {

void completion_exchange::placed(const cluster::replica_id& replica) {
  client_.set_replica(replica);
  tab_.placed();
}

delivery completion_exchange::deliver(std::uint32_t sequence,
                                      const engine::sequence_update& update) {
  const std::optional<engine::choice_delta> delta = progress_->apply(sequence, update);
  tab_.advance(*progress_);
  if (!delta) {
    return {};
  }
  client_.add(*delta);
  if (progress_->finished()) {
    // First, so that a client that has its answer finds it counted.
    tab_.complete(progress_.get());
    client_.finish(progress_->usage());
  }
  return {.tokens = update.tokens.size(),
          .stops_sequence = delta->end && !update.end,
          .is_answered = progress_->finished()};
}

void completion_exchange::fail(const engine::request_error& error) {
  tab_.fail(error);
  client_.fail(error);
}

} // namespace troupe::actors

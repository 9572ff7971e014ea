#include "actors/ingress/waiting_room.hpp"

namespace troupe::actors {
namespace {

std::size_t bytes_of(const engine::sequence_request& sequence) {
  return sizeof sequence + std::span(sequence.prompt).size_bytes() +
         std::span(sequence.sampling.logit_bias).size_bytes() + sequence.grammar.size() +
         sequence.picture_rows.size() + (sequence.job ? sequence.job->payload.size() : 0);
}

} // namespace

std::optional<waiting_room::seat> waiting_room::enter(
    const std::string& endpoint, const cluster::request_claim& claim,
    std::span<const engine::sequence_request> sequences) {
  seat wanted{{endpoint, claim.tenant, claim.is_guaranteed()}};
  for (const engine::sequence_request& sequence : sequences) {
    wanted.bytes += bytes_of(sequence);
  }
  std::size_t& taken = bytes_[wanted.room];
  if (taken > 0 && taken + wanted.bytes > capacity_bytes) {
    return std::nullopt;
  }
  taken += wanted.bytes;
  return wanted;
}

void waiting_room::leave(std::optional<seat>& taken) {
  if (taken && (bytes_[taken->room] -= taken->bytes) == 0) {
    bytes_.erase(taken->room);
  }
  taken.reset();
}

} // namespace troupe::actors

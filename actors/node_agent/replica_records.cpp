#include "actors/node_agent/replica_records.hpp"

namespace troupe::actors {

replica_record& replica_records::open(const cluster::replica_id& replica) {
  std::erase(closed_, replica);
  return records_[replica];
}

void replica_records::close(const cluster::replica_id& replica) {
  constexpr std::size_t most_closed = 64;
  closed_.push_back(replica);
  if (closed_.size() > most_closed) {
    records_.erase(closed_.front());
    closed_.pop_front();
  }
}

const replica_record* replica_records::find(const cluster::replica_id& replica) const {
  const auto found = records_.find(replica);
  return found == records_.end() ? nullptr : &found->second;
}

} // namespace troupe::actors

#include "cluster/models/piece_window.hpp"

#include <algorithm>

namespace troupe::cluster {

std::vector<std::uint64_t> piece_window::requests(time_point now) {
  std::erase_if(arrivals_, [&](time_point each) { return now - each > longest_backlog; });
  const std::uint64_t pieces = std::max(arrivals_.size(), fewest_pieces);
  const std::uint64_t end =
      std::min(size_.value_or(received_ + 1), received_ + (pieces * piece_bytes));
  std::vector<std::uint64_t> offsets;
  for (; now >= quiet_until_ && asked_ < end; asked_ += piece_bytes) {
    offsets.push_back(asked_);
  }
  return offsets;
}

piece_window::verdict piece_window::accept(std::uint64_t offset, std::uint64_t length,
                                           std::uint64_t file_size, time_point now) {
  if (offset != received_) {
    return verdict::stale;
  }
  if (file_size != size_.value_or(file_size) || offset > file_size ||
      length != std::min<std::uint64_t>(piece_bytes, file_size - offset)) {
    return verdict::wrong;
  }
  size_ = file_size;
  received_ += length;
  asked_ = std::max(asked_, received_);
  last_gain_ = now;
  arrivals_.push_back(now);
  if (arrivals_.size() > most_pieces) {
    arrivals_.pop_front();
  }
  return verdict::next;
}

void piece_window::lose(time_point now) {
  asked_ = received_;
  quiet_until_ = now + pause_after_loss;
}

} // namespace troupe::cluster

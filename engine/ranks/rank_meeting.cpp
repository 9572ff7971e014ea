#include "engine/ranks/rank_meeting.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace troupe::engine {

rank_meeting::rank_meeting(std::vector<kv_peer> ranks, std::uint32_t own_rank,
                           std::vector<addresses> own)
    : ranks_(std::move(ranks)),
      is_follower_(own_rank > 0),
      own_(std::move(own)),
      theirs_(own_.size()) {}

std::vector<addressed_letter> rank_meeting::greetings() const {
  std::vector<addressed_letter> letters;
  letters.reserve(own_.size());
  for (std::size_t link = 0; link < own_.size(); ++link) {
    letters.push_back({ranks_[rank_behind(link)], {.note = rank_note{.addresses = own_[link]}}});
  }
  return letters;
}

std::vector<addressed_letter> rank_meeting::read(const kv_peer& author, const rank_note& note) {
  const std::optional<std::size_t> link = link_to(author);
  if (!link || end_) {
    return {};
  }
  if (note.error) {
    end_ = {fmt::format("rank {}: {}", rank_behind(*link), *note.error), note.is_permanent};
    return {};
  }
  if (note.addresses.empty()) {
    return {};
  }
  if (has_met_) {
    if (note.addresses != theirs_[*link]) {
      lose(author);
    }
    return {};
  }
  if (is_follower_ && note.answers != own_.front()) {
    return {};
  }
  theirs_[*link] = note.addresses;
  has_met_ = std::ranges::none_of(theirs_, &addresses::empty);
  std::vector<addressed_letter> answers;
  for (std::size_t index = 0; has_met_ && !is_follower_ && index < own_.size(); ++index) {
    answers.push_back({ranks_[index + 1], {.note = rank_note{own_[index], theirs_[index]}}});
  }
  return answers;
}

void rank_meeting::lose(const kv_peer& peer) {
  const std::optional<std::size_t> link = link_to(peer);
  if (!link || end_) {
    return;
  }
  if (has_met_) {
    end_ = {fmt::format("rank {} has ended, or cannot be reached", rank_behind(*link))};
  } else {
    theirs_[*link].clear();
  }
}

std::optional<std::size_t> rank_meeting::link_to(const kv_peer& peer) const {
  for (std::size_t link = 0; link < own_.size(); ++link) {
    if (ranks_[rank_behind(link)] == peer) {
      return link;
    }
  }
  return std::nullopt;
}

} // namespace troupe::engine

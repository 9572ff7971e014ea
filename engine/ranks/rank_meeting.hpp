#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/types/kv_letter.hpp"

namespace troupe::engine {

/// How the workers of one replica find each other, and learn that one is gone. Each follower greets
/// rank 0 with its addresses, and rank 0 answers them all once it has heard from all. Until then a
/// worker may be replaced. From then on, the end of one is the end of the group.
class rank_meeting {
public:
  using addresses = std::vector<std::string>;

  /// `own` has the addresses for each of this rank's links, as a `rank_group` orders them.
  rank_meeting(std::vector<kv_peer> ranks, std::uint32_t own_rank, std::vector<addresses> own);

  /// To be sent again and again until they have met. Those of rank 0 only serve to end a follower
  /// that has missed the end of its predecessor.
  [[nodiscard]] std::vector<addressed_letter> greetings() const;

  /// Returns the letters to send.
  [[nodiscard]] std::vector<addressed_letter> read(const kv_peer& author, const rank_note& note);
  void lose(const kv_peer& peer);

  [[nodiscard]] bool has_met() const { return has_met_; }
  /// For each link, once they have met.
  [[nodiscard]] const std::vector<addresses>& theirs() const { return theirs_; }

  struct breakup {
    std::string error;
    bool is_permanent = false;
  };
  /// Present: this worker has to end.
  [[nodiscard]] const std::optional<breakup>& end() const { return end_; }

private:
  /// Absent: this rank has no link to that peer.
  [[nodiscard]] std::optional<std::size_t> link_to(const kv_peer& peer) const;
  [[nodiscard]] std::size_t rank_behind(std::size_t link) const {
    return is_follower_ ? 0 : link + 1;
  }

  std::vector<kv_peer> ranks_;
  bool is_follower_;
  std::vector<addresses> own_;
  std::vector<addresses> theirs_;
  bool has_met_ = false;
  std::optional<breakup> end_;
};

} // namespace troupe::engine

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/placement/reign.hpp"
#include "cluster/rollout/rollout_judge.hpp"
#include "cluster/types/proposal.hpp"

namespace troupe::cluster {

/// `office::stored` is to follow, or `office::resign`.
struct store_state {
  desired_state state;
};

struct give_order {
  std::string node;
  node_order order;
};

struct answer_proposal {
  proposal::answer done;
  std::optional<std::string> failure;
};

using office_effect = std::variant<store_state, give_order, answer_proposal, event>;

/// What a node has while it is elected: it claims a term, and then edits the state and governs.
///
/// Nothing is acted on before the store has it, the term included. The store takes a save only from
/// the elected node, so a leader that has been replaced can neither change the state nor raise its
/// term.
class office {
public:
  static constexpr std::size_t max_waiting_proposals = 256;

  struct settings {
    /// See `fill_grants`.
    bool keeps_room = true;
    std::function<std::uint64_t()> random;
    /// A save that is too large would cost the leader its office, again and again.
    std::function<bool(const desired_state&)> fits_in_store;
  };

  /// What it goes by.
  struct outlook {
    const cluster_view& view;
    /// Until there is some, it gives no order and judges no rollout.
    const std::optional<scaling_advice>& advice;
    time_point now;
  };

  /// At version 0, `state` is the seed of an empty store.
  office(desired_state state, settings given)
      : settings_(std::move(given)), state_(std::move(state)) {}

  void propose(proposal change);
  /// Begins the next save, unless one is under way.
  void advance(const outlook& known);
  void govern(const outlook& known);
  void stored(const outlook& known);
  /// The last call but `take_effects`.
  void resign(const std::string& reason);

  /// Absent until its claim is stored, and while another leader outranks it.
  [[nodiscard]] std::optional<std::uint64_t> term() const;
  /// To be carried out in order.
  [[nodiscard]] std::vector<office_effect> take_effects();

private:
  struct save {
    desired_state state;
    proposal::answer done;
    /// It raises the term, and begins a reign.
    bool is_claim = false;
    /// To be recorded once it is stored.
    std::vector<event> events;
  };

  /// Returns false if there is nothing to do.
  bool start_next(const outlook& known);
  /// Returns false if it has to wait.
  bool claim(const cluster_view& view);
  void take_up(proposal change, const cluster_view& view);
  [[nodiscard]] bool derives_pools(desired_state& next, const cluster_view& view) const;
  [[nodiscard]] std::vector<event> judge_rollouts(desired_state& next, const outlook& known);
  void begin(save next);
  void record(std::string kind, const std::string& words);

  settings settings_;
  std::string node_;
  /// As stored.
  desired_state state_;
  std::optional<save> saving_;
  std::optional<reign> reign_;
  rollout_judge judge_;
  std::deque<proposal> proposals_;
  bool was_outranked_ = false;
  bool has_told_of_rival_ = false;
  std::vector<office_effect> effects_;
};

} // namespace troupe::cluster

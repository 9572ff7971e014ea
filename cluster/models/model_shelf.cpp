#include "cluster/models/model_shelf.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "config/model_address.hpp"

namespace troupe::cluster {
namespace {

std::string short_version(const std::string& version) {
  return version.substr(0, 12);
}

} // namespace

/// One look at one edition.
class model_shelf::turn {
public:
  turn(const cluster_view& view, const model_edition& edition, entry& book, time_point now,
       shelf_effects& effects)
      : node_(view.self),
        edition_(edition),
        book_(book),
        now_(now),
        effects_(effects),
        peers_(view, edition, book.since, now),
        holders_(peers_.at(claim_stage::held)),
        is_alone_(view.nodes.size() == 1) {}

  void take() {
    if (book_.stage == claim_stage::held && is_overruled()) {
      book_.stage = claim_stage::offered;
    }
    if (book_.stage != claim_stage::held) {
      settle();
    }
    if (book_.stage == claim_stage::held) {
      prepare();
    }
  }

private:
  [[nodiscard]] const std::string& agreed() const { return holders_.front().claim.version; }

  [[nodiscard]] bool is_overruled() const {
    return !holders_.empty() && holders_.front().node < node_ && !book_.found->version.empty() &&
           book_.found->version != agreed();
  }

  void settle() {
    if (!book_.wish.has_files) {
      book_.found = {.source = {.runtime = book_.wish.runtime.value()}};
    }
    if (book_.found && book_.found->version.empty()) {
      hold();
    } else if (!holders_.empty()) {
      follow_holders();
    } else if (book_.found) {
      weigh_offers();
    } else {
      look();
    }
  }

  void follow_holders() {
    if (book_.found && book_.found->version == agreed()) {
      hold();
      return;
    }
    if (book_.wish.need == model_need::none) {
      book_.stage = book_.stage == claim_stage::looking ? claim_stage::absent : book_.stage;
      book_.verdict.reset();
      return;
    }
    seek(agreed());
    book_.verdict = book_.failure;
    std::vector<peer_claim> alike = holders_;
    std::erase_if(alike, [&](const peer_claim& each) { return each.claim.version != agreed(); });
    // Nodes spread over the holders, and each try goes to the next.
    const std::size_t place = std::hash<std::string>()(node_) + book_.backoff.failed_starts();
    order(find_version{agreed(), alike[place % alike.size()].node});
  }

  void look() {
    if (book_.wish.need == model_need::none && !is_path(edition_)) {
      book_.stage = claim_stage::absent;
      return;
    }
    seek("");
    order(find_any{book_.wish.pinned});
    book_.verdict = book_.failure ? last_word() : std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> last_word() const {
    std::vector<peer_claim> finders = peers_.at(claim_stage::offered);
    std::ranges::move(peers_.at(claim_stage::remembered), std::back_inserter(finders));
    const auto is_hopeful = [](const peer_claim& each) { return !each.claim.error; };
    if (!peers_.awaited().empty() || std::ranges::any_of(finders, is_hopeful)) {
      return std::nullopt;
    }
    if (book_.stage != claim_stage::absent || is_alone_) {
      return book_.failure;
    }
    // What is wrong with the files says more than that they are not here.
    if (!finders.empty()) {
      return finders.front().claim.error;
    }
    if (const auto failed = peers_.at(claim_stage::failed); !failed.empty()) {
      const auto& [node, claim] = failed.front();
      return claim.error ? std::optional("on node " + node + ": " + *claim.error) : std::nullopt;
    }
    return *book_.failure + "; no other live node has it either";
  }

  void weigh_offers() {
    const bool is_remembered = book_.stage == claim_stage::remembered;
    const std::vector<peer_claim> offers = peers_.at(claim_stage::offered);
    const std::vector<peer_claim> rivals = peers_.at(book_.stage);
    const bool must_be_equal = is_path(edition_) && !is_remembered;
    const auto rival = std::ranges::find_if(rivals, [&](const peer_claim& each) {
      return each.claim.version != book_.found->version && (must_be_equal || each.node < node_);
    });
    const bool is_waiting =
        !peers_.awaited().empty() && (is_path(edition_) || peers_.awaited().front() < node_);
    book_.verdict.reset();
    if (is_remembered && !offers.empty()) {
      book_.verdict = offers.front().claim.error;
    } else if (rival != rivals.end() && must_be_equal) {
      report_conflict(*rival);
    } else if (rival == rivals.end() && !is_waiting) {
      hold();
    }
  }

  void report_conflict(const peer_claim& rival) {
    book_.verdict = fmt::format(
        "nodes {} and {} have different files at {} ({} and {}); make them equal, or remove one",
        node_, rival.node, edition_.model, short_version(book_.found->version),
        short_version(rival.claim.version));
    book_.sought.clear();
    order(find_any{});
  }

  void hold() {
    const std::string& version = book_.found->version;
    if (!book_.earlier.empty() && book_.earlier != version) {
      effects_.emplace_back(event{
          "model_changed", edition_.endpoint,
          fmt::format("node {} now has version {} of {}, but running workers may have {}; restart "
                      "endpoint {}",
                      node_, short_version(version), config::shown_model(edition_.model),
                      short_version(book_.earlier), edition_.endpoint)});
    } else if (const std::string& pinned = book_.wish.pinned;
               book_.earlier.empty() && holders_.empty() && !pinned.empty() && !version.empty() &&
               pinned != version) {
      effects_.emplace_back(event{
          "model_changed", edition_.endpoint,
          fmt::format("revision {} of endpoint {} was deployed with version {} of {}, which has "
                      "been overwritten; node {} serves {}",
                      edition_.revision, edition_.endpoint, short_version(pinned),
                      config::shown_model(edition_.model), node_, short_version(version))});
    }
    book_.earlier = version;
    book_.stage = claim_stage::held;
    start_afresh();
  }

  void prepare() {
    const engine::model_source& source = book_.found->source;
    const model_need need = book_.wish.need;
    const bool is_lacking = (need >= model_need::reading && lacks_graph(source)) ||
                            (need == model_need::running && lacks_python(source));
    book_.verdict = is_lacking ? book_.failure : std::nullopt;
    if (is_lacking) {
      order(prepare_model{*book_.found, need});
    }
  }

  /// Tries for one version leave the claim as it is, so that its error does not come and go.
  void seek(const std::string& version) {
    if (std::exchange(book_.sought, version) != version || book_.found || !book_.failure) {
      book_.stage = claim_stage::looking;
      book_.found.reset();
      start_afresh();
    }
  }

  void start_afresh() {
    book_.failure.reset();
    book_.verdict.reset();
    book_.next_try = time_point::min();
    book_.backoff = {};
  }

  void order(decltype(fetch_order::task) task) {
    if (now_ >= book_.next_try) {
      book_.is_fetching = true;
      effects_.emplace_back(fetch_order{edition_, book_.wish.runtime, std::move(task)});
    }
  }

  const std::string& node_;
  const model_edition& edition_;
  entry& book_;
  time_point now_;
  shelf_effects& effects_;
  peer_claims peers_;
  std::vector<peer_claim> holders_;
  bool is_alone_;
};

model_shelf::model_shelf(const cluster_view& view) : node_(view.self) {
  const std::vector<model_summary>& known = view.own().models;
  const std::map<model_edition, edition_wish> wishes = wanted_editions(view);
  for (const model_claim& claim : view.own().claims) {
    const auto source = view.sources.find(source_key(claim.edition));
    if (claim.stage != claim_stage::held || source == view.sources.end() ||
        !wishes.contains(claim.edition)) {
      continue;
    }
    fetched_model model{
        .source = source->second, .version = claim.version, .is_original = is_path(claim.edition)};
    for (const model_summary& summary : known) {
      if (summary.model == claim.edition.model && summary.runtime == model.source.runtime) {
        if (summary.parameters >= model.parameters) {
          model.parameters = summary.parameters;
          model.outline = summary.outline;
        }
        model.file_bytes = std::max(model.file_bytes, summary.file_bytes);
      }
    }
    entries_[claim.edition] = {.wish = wishes.at(claim.edition),
                               .stage = claim.stage,
                               .found = model,
                               .earlier = claim.version};
  }
}

shelf_effects model_shelf::follow(const cluster_view& view, time_point now) {
  const std::map<model_edition, edition_wish> wishes = wanted_editions(view);
  for (auto& [edition, book] : entries_) {
    book.is_wanted = wishes.contains(edition);
  }
  std::erase_if(entries_, [](const auto& each) {
    return !each.second.is_wanted && !each.second.is_fetching;
  });
  shelf_effects effects;
  for (const auto& [edition, wish] : wishes) {
    // What an edition is stays as first seen, since a draining replica no longer tells.
    entry& book = entries_.try_emplace(edition, entry{wish, now}).first->second;
    book.wish.need = wish.need;
    book.wish.is_latest = wish.is_latest;
    book.wish.pinned = wish.pinned;
    if (!book.is_fetching) {
      turn(view, edition, book, now, effects).take();
    }
  }
  return effects;
}

shelf_effects model_shelf::end_fetch(const model_edition& edition, fetch_result result,
                                     time_point now) {
  entry& book = entries_.at(edition);
  book.is_fetching = false;
  book.next_try = now + book.backoff.after_failed_start();
  const bool is_held = book.stage == claim_stage::held;
  if (auto* failure = std::get_if<fetch_failure>(&result)) {
    book.failure = std::move(failure->error);
    if (!is_held) {
      book.found.reset();
      book.stage = failure->is_absent ? claim_stage::absent : claim_stage::failed;
    }
    return {};
  }
  book.found = std::get<fetched_model>(std::move(result));
  book.failure.reset();
  if (is_held) {
    book.next_try = now;
  } else {
    book.stage = book.found->is_remembered ? claim_stage::remembered : claim_stage::offered;
  }
  if (const std::string notice = std::exchange(book.found->notice, ""); !notice.empty()) {
    return {event{"model_copied", edition.endpoint, fmt::format("node {} {}", node_, notice)}};
  }
  return {};
}

shelf_effects model_shelf::spoil(const std::string& version) {
  shelf_effects effects;
  for (auto& [edition, book] : entries_) {
    if (book.stage == claim_stage::held && book.found->version == version && !book.is_fetching &&
        book.found->is_original) {
      book = {.wish = book.wish, .since = book.since, .earlier = version};
      effects.emplace_back(
          event{"model_touched", edition.endpoint,
                fmt::format("files of {} have been written on node {}, which checks them again",
                            edition.model, node_)});
    }
  }
  return effects;
}

std::vector<model_claim> model_shelf::claims() const {
  std::vector<model_claim> claims;
  claims.reserve(entries_.size());
  for (const auto& [edition, book] : entries_) {
    claims.push_back({edition, book.stage, book.found ? book.found->version : "", book.verdict});
  }
  return claims;
}

std::vector<model_summary> model_shelf::summaries() const {
  std::vector<model_summary> summaries;
  // Of two for one model, placement believes the last: the one that its files call for.
  for (const bool is_chosen : {true, false}) {
    for (const auto& [edition, book] : entries_) {
      if (!book.is_wanted || !book.wish.is_latest || book.wish.runtime.has_value() != is_chosen) {
        continue;
      }
      if (book.stage == claim_stage::held) {
        const fetched_model& model = *book.found;
        summaries.push_back({edition.model,
                             model.parameters,
                             {},
                             model.source.runtime,
                             model.file_bytes,
                             model.outline});
      } else if (book.verdict) {
        summaries.push_back({edition.model, 0, book.verdict});
      }
    }
  }
  return summaries;
}

std::map<std::string, engine::model_source> model_shelf::sources() const {
  std::map<std::string, engine::model_source> sources;
  for (const auto& [edition, book] : entries_) {
    if (book.stage == claim_stage::held && !lacks_graph(book.found->source)) {
      sources.emplace(source_key(edition), book.found->source);
    }
  }
  return sources;
}

std::set<std::string> model_shelf::versions_held() const {
  std::set<std::string> versions;
  for (const auto& [edition, book] : entries_) {
    if (book.stage == claim_stage::held && book.is_wanted) {
      versions.insert(book.found->version);
    }
  }
  return versions;
}

std::optional<std::set<std::string>> model_shelf::versions_found() const {
  std::set<std::string> versions;
  for (const auto& [edition, book] : entries_) {
    if (book.is_fetching) {
      return std::nullopt;
    }
    if (book.found) {
      versions.insert(book.found->version);
    }
  }
  return versions;
}

cache_needs model_shelf::needs() const {
  cache_needs needed{.is_idle = true};
  for (const auto& [edition, book] : entries_) {
    needed.is_idle = needed.is_idle && !book.is_fetching;
    if (!book.is_wanted) {
      continue;
    }
    needed.wanted.insert(shown_edition(edition));
    const bool is_whole = book.stage == claim_stage::held && !lacks_graph(book.found->source);
    // The old files may be what leaves no room for the new.
    const bool has_failed = book.failure && book.stage != claim_stage::absent;
    if (!is_whole && !has_failed) {
      needed.unsettled.insert(shown_edition(edition));
    }
  }
  return needed;
}

} // namespace troupe::cluster

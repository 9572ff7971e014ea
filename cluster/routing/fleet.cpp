#include "cluster/routing/fleet.hpp"

#include <algorithm>
#include <tuple>

#include "cluster/cost/prices.hpp"

namespace troupe::cluster {
namespace {

/// All of a subset is weighed if either is this small. A small fleet stays in the CPU's cache.
constexpr std::size_t small_fleet = 32;
constexpr std::size_t small_subset = 6;
constexpr std::size_t owners_weighed = 2;
constexpr std::size_t homes_weighed = 2;
constexpr std::size_t others_weighed = 2;
constexpr std::size_t prefills_weighed = 8;
constexpr std::size_t offers_kept = 3;
constexpr std::size_t revisions_kept = 16;
/// A region is full once a request would spend this part of its allowed wait.
constexpr double full_region_share = 0.5;

/// Points 1 to 6 of the fleet's order. All false is the best.
auto unfitness(const route_request& request, const route_target& target, time_point now) {
  const route_wishes& wishes = request.wishes;
  const bool may_try = !wishes.is_resumed && !target.has_attempts() && target.line().empty();
  const bool lacks_precopy = wishes.joins && *wishes.joins != target.location().replica;
  return std::tuple{
      !target.serves(wishes) && lacks_precopy,
      (target.is_in_doubt(now) && !may_try) || wishes.avoids == target.location().replica,
      target.is_prefill(),
      lacks_precopy,
      target.is_on_draining_node(),
      !wishes.numerics_id.empty() && target.numerics_id() != wishes.numerics_id,
      target.runs_suspects() != request.alone};
}

bool is_fit(const route_request& request, const route_target& target, time_point now) {
  return target.serves(request.wishes) &&
         unfitness(request, target, now) == decltype(unfitness(request, target, now)){};
}

bool lists(std::span<const std::uint32_t> sites, std::optional<std::uint32_t> site) {
  return site && std::ranges::find(sites, *site) != sites.end();
}

/// So that the cache misses of all candidates overlap.
void prefetch(const route_target& target) {
  constexpr std::size_t cache_line = 64;
  const std::span bytes = std::as_bytes(std::span(&target, 1));
  for (std::size_t offset = 0; offset < bytes.size(); offset += cache_line) {
    __builtin_prefetch(&bytes[offset]);
  }
}

bool is_full(const replica_offer& offer) {
  return offer.wait_seconds > full_region_share * offer.allowed_wait_seconds;
}

} // namespace

void fleet::follow(std::span<const sighted_replica> replicas, const endpoint_terms& terms,
                   const router_place& place, time_point now) {
  if (place.ingress != place_.ingress) {
    random_.seed(place.ingress + 1);
  }
  place_ = place;
  for (auto& [location, target] : targets_) {
    target.close();
    target.site.reset();
  }
  for (auto& [name, area] : regions_) {
    area.sites.clear();
  }
  prefills_.clear();
  std::map<std::string, std::vector<shard_site>> sites;
  double own = 0;
  double foreign = 0;
  for (const auto& [replica, node] : replicas) {
    const replica_location location{replica->id, node->name()};
    const auto [entry, is_new] = targets_.try_emplace(location, location, serials_ + 1);
    route_target& target = entry->second;
    if (is_new) {
      by_serial_.emplace(++serials_, &target);
    }
    target.follow(*replica, *node, terms.targets, now);
    if (!target.computation_id().empty()) {
      computations_[replica->revision].insert(target.computation_id());
    }
    own += static_cast<double>(target.work().own_sequences());
    foreign += static_cast<double>(target.work().foreign_sequences());
    if (replica->state == replica_state::ready && target.is_prefill()) {
      prefills_.push_back(&target);
    } else if (replica->state == replica_state::ready) {
      const config::node_settings& host = node->status.settings;
      region& area = regions_.try_emplace(host.region, region{shard_map({endpoint_, host.region})})
                         .first->second;
      target.site = area.sites.size();
      area.sites.push_back(&target);
      sites[host.region].push_back(
          {location, host.rack, units_per_minute(costs_of(*replica), terms.prices)});
    }
  }
  while (computations_.size() > revisions_kept) {
    computations_.erase(computations_.begin());
  }
  std::erase_if(regions_, [](const auto& entry) { return entry.second.sites.empty(); });
  for (auto& [name, area] : regions_) {
    area.shards.follow(std::move(sites[name]));
  }
  std::erase_if(by_serial_, [](const auto& entry) { return entry.second->is_unused(); });
  std::erase_if(targets_, [](const auto& entry) { return entry.second.is_unused(); });
  const ingress_company company{place.ingresses,
                                std::min(foreign / (own + 1), place.ingresses - 1.0)};
  for (auto& [location, target] : targets_) {
    target.follow(company);
  }
  if (targets_.size() > small_fleet) {
    homes_.make_room(targets_.size());
  }
}

void fleet::adopt(shard_plan plan) {
  if (const auto found = regions_.find(plan.domain.region); found != regions_.end()) {
    found->second.shards.adopt(std::move(plan));
  }
}

void fleet::take_loads(time_point now, std::vector<shard_load>& loads) {
  for (auto& [name, area] : regions_) {
    loads.push_back(area.shards.take_load(now));
  }
}

std::optional<replica_choice> fleet::choose(const offer_terms& terms, double waiting_units) {
  if (terms.request.wishes.leaves || terms.request.wishes.joins) {
    return choose_anywhere(terms, waiting_units);
  }
  std::optional<replica_choice> at_home;
  if (const auto home = regions_.find(place_.region); home != regions_.end()) {
    at_home = choose_in(home->second, terms, waiting_units);
  }
  if (at_home && !is_full(at_home->best())) {
    return at_home;
  }
  std::optional<replica_choice> abroad;
  for (auto& [name, area] : regions_) {
    auto found = name == place_.region ? std::nullopt : choose_in(area, terms, waiting_units);
    if (found && (!abroad || found->best().beats(abroad->best()))) {
      abroad = std::move(found);
    }
  }
  if (abroad && (!at_home || !is_full(abroad->best()) ||
                 (at_home->best().is_late() && abroad->best().beats(at_home->best())))) {
    abroad->is_abroad = true;
    return abroad;
  }
  return at_home ? at_home : choose_anywhere(terms, waiting_units);
}

replica_choice fleet::reweigh(const offer_terms& terms, route_target& target, bool owns_key,
                              std::span<const std::uint32_t> sender_serials) {
  const prompt_outline& prompt = terms.request.prompt;
  replica_choice choice;
  for (const std::uint32_t serial : sender_serials) {
    if (route_target* sender = find(serial); sender != nullptr && !sender->is_prefill()) {
      choice.senders.push_back({sender, sender->kv().match(prompt, terms.now)});
    }
  }
  add_prefills(terms, choice.senders);
  choice.offers.push_back(
      make_offer(terms, target, target.kv().match(prompt, terms.now), owns_key, choice.senders));
  return choice;
}

std::optional<bool> fleet::may_replace(const offer_terms& terms, const route_target& other,
                                       const route_target& target, double waiting_units) {
  const route_request& request = terms.request;
  if (!other.site || other.kv().region() != target.kv().region() || !other.serves(request.wishes) ||
      unfitness(request, other, terms.now) > unfitness(request, target, terms.now)) {
    return std::nullopt;
  }
  const shard_reach reach =
      regions_.at(other.kv().region())
          .shards.find(request.wishes.claim.tenant, request.key, waiting_units, terms.now);
  if (!lists(reach.subset, other.site)) {
    return std::nullopt;
  }
  return lists(reach.owners, other.site);
}

void fleet::note(const route_request& request, const route_target& target, double units,
                 bool is_served, time_point now) {
  if (const auto found = regions_.find(target.kv().region());
      found != regions_.end() && units > 0) {
    found->second.shards.charge(request.wishes.claim.tenant, request.key, units, now);
  }
  if (is_served) {
    homes_.note(request.prompt.blocks, target.serial());
  }
}

bool fleet::can_succeed(const route_target& target, const route_target& from) {
  return target.serves({.model = from.model()}) && !target.is_prefill() &&
         from.kv().way_to(target.kv());
}

std::uint64_t fleet::revision_for(const route_wishes& wishes) const {
  const auto own = computations_.find(wishes.revision);
  if (own == computations_.end() || !(wishes.is_resumed || wishes.leaves || wishes.joins)) {
    return wishes.revision;
  }
  std::optional<std::uint64_t> heir;
  for (const auto& [location, target] : targets_) {
    const bool is_own = target.revision() == wishes.revision;
    if (!is_own && !own->second.contains(target.computation_id())) {
      continue;
    }
    if (wishes.joins == location.replica) {
      return target.revision();
    }
    if (target.is_ready() && (is_own || !heir)) {
      heir = target.revision();
    }
  }
  return heir.value_or(wishes.revision);
}

bool fleet::has_other_revision(const route_wishes& wishes) const {
  return std::ranges::any_of(targets_, [&](const auto& each) {
    return each.second.is_ready() && each.second.revision() != wishes.revision;
  });
}

route_target* fleet::find(std::uint32_t serial) const {
  const auto found = by_serial_.find(serial);
  return found == by_serial_.end() ? nullptr : found->second;
}

std::optional<replica_choice> fleet::choose_in(region& area, const offer_terms& terms,
                                               double waiting_units) {
  const route_request& request = terms.request;
  const shard_reach reach =
      area.shards.find(request.wishes.claim.tenant, request.key, waiting_units, terms.now);
  std::vector<candidate> candidates = candidates_in(area, reach, request);
  for (const candidate& each : candidates) {
    prefetch(*each.target);
  }
  std::erase_if(candidates,
                [&](const candidate& each) { return !is_fit(request, *each.target, terms.now); });
  if (candidates.empty()) {
    return std::nullopt;
  }
  replica_choice choice = weigh(terms, candidates);
  choice.subset = static_cast<std::uint32_t>(reach.subset.size());
  return choice;
}

// For what is rare: a move, a suspect, or a subset with nothing fit in it.
std::optional<replica_choice> fleet::choose_anywhere(const offer_terms& terms,
                                                     double waiting_units) {
  const route_request& request = terms.request;
  const route_wishes& wishes = request.wishes;
  const auto left = wishes.leaves ? targets_.find(*wishes.leaves) : targets_.end();
  // A stream in mid-move has left its replica, and all others of its model may be draining by now.
  const auto is_eligible = [&](const route_target& target) {
    return wishes.leaves ? left != targets_.end() && can_succeed(target, left->second)
                         : target.serves(wishes) || (wishes.joins && target.finishes(wishes));
  };
  shard_reach reach;
  if (const auto home = regions_.find(place_.region); home != regions_.end()) {
    reach = home->second.shards.find(wishes.claim.tenant, request.key, waiting_units, terms.now);
  }
  const auto rank = [&](const candidate& each) {
    return std::tuple(unfitness(request, *each.target, terms.now),
                      each.target->kv().region() != place_.region, each.is_outside);
  };
  std::vector<candidate> equals;
  for (auto& [location, target] : targets_) {
    if (!is_eligible(target)) {
      continue;
    }
    const bool is_home = target.kv().region() == place_.region;
    const candidate next{&target, is_home && lists(reach.owners, target.site),
                         !is_home || !lists(reach.subset, target.site)};
    if (equals.empty() || rank(next) < rank(equals.front())) {
      equals.assign({next});
    } else if (rank(next) == rank(equals.front())) {
      equals.push_back(next);
    }
  }
  if (equals.empty()) {
    return std::nullopt;
  }
  replica_choice choice = weigh(terms, equals);
  choice.subset = static_cast<std::uint32_t>(reach.subset.size());
  choice.is_abroad = choice.best().target->kv().region() != place_.region;
  return choice;
}

std::vector<fleet::candidate> fleet::candidates_in(const region& area, const shard_reach& reach,
                                                   const route_request& request) {
  std::vector<candidate> candidates;
  candidates.reserve(std::min(reach.subset.size(), small_fleet));
  if (targets_.size() <= small_fleet || reach.subset.size() <= small_subset) {
    for (const std::uint32_t site : reach.subset) {
      candidates.push_back({area.sites[site], lists(reach.owners, site)});
    }
    return candidates;
  }
  const auto add = [&](std::uint32_t site) {
    if (std::ranges::count(candidates, area.sites[site], &candidate::target) == 0) {
      candidates.push_back({area.sites[site], std::ranges::binary_search(reach.owners, site)});
    }
  };
  const auto add_some = [&](std::span<const std::uint32_t> sites, std::size_t count) {
    for (std::size_t drawn = 0; drawn < std::min(count, sites.size()); ++drawn) {
      add(sites[sites.size() <= count ? drawn : random_() % sites.size()]);
    }
  };
  for (const std::uint32_t serial : homes_.find(request.prompt.blocks, homes_weighed)) {
    const route_target* home = find(serial);
    if (home != nullptr && home->site && *home->site < area.sites.size() &&
        area.sites[*home->site] == home &&
        (reach.subset.size() == area.sites.size() || lists(reach.subset, home->site))) {
      add(*home->site);
    }
  }
  add_some(reach.owners, owners_weighed);
  add_some(reach.subset, others_weighed);
  return candidates;
}

replica_choice fleet::weigh(const offer_terms& terms, std::span<const candidate> candidates) {
  const prompt_outline& prompt = terms.request.prompt;
  std::vector<possible_sender> matches;
  matches.reserve(candidates.size());
  for (const candidate& each : candidates) {
    matches.push_back({each.target, each.target->expected_match(prompt, terms.now)});
  }
  replica_choice choice;
  const possible_sender& richest =
      *std::ranges::max_element(matches, {}, [](const auto& each) { return each.match.ready; });
  if (richest.match.ready > 0) {
    choice.senders.push_back(richest);
  }
  add_prefills(terms, choice.senders);

  // The owner goes first, and each ingress begins its turns elsewhere.
  const auto turn = [&](const replica_offer& offer) {
    const std::size_t count = targets_.size();
    const std::size_t start = place_.ingress * count / place_.ingresses;
    return std::tuple(!offer.owns_key, offer.target->last_turn(),
                      (offer.target->site.value_or(0) + count - start) % count);
  };
  std::vector<replica_offer>& offers = choice.offers;
  offers.reserve(candidates.size());
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    offers.push_back(make_offer(terms, *matches[index].target, matches[index].match,
                                candidates[index].owns_key, choice.senders));
    replica_offer& best = offers.front();
    replica_offer& next = offers.back();
    if (next.ties(best) ? turn(next) < turn(best) : next.beats(best)) {
      std::swap(best, next);
    }
  }
  const auto kept =
      offers.begin() + static_cast<std::ptrdiff_t>(std::min(offers.size(), offers_kept));
  std::ranges::partial_sort(offers.begin() + 1, kept, offers.end(), &replica_offer::beats);
  offers.erase(kept, offers.end());
  return choice;
}

void fleet::add_prefills(const offer_terms& terms, std::vector<possible_sender>& senders) {
  const std::size_t count = std::min(prefills_.size(), prefills_weighed);
  // A key keeps to the same few, which have its start cached.
  const std::size_t start = count == prefills_.size()
                                ? 0
                                : static_cast<std::size_t>(terms.request.key.value_or(shard_key{}));
  for (std::size_t index = 0; index < count; ++index) {
    route_target* sender = prefills_[(start + index) % prefills_.size()];
    senders.push_back({sender, sender->kv().match(terms.request.prompt, terms.now)});
  }
}

} // namespace troupe::cluster

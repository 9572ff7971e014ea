#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/routing/router.hpp"

// The router's part in transfers: who sends a prompt's blocks, and which streams should move.

namespace troupe::cluster {
namespace {

/// From suggesting a move until the next suggestion for the same attempt.
constexpr std::chrono::seconds move_retry{2};

constexpr std::chrono::milliseconds least_patience = std::chrono::seconds(30);
/// Leaves the receiver time to compute before the ingress gives up.
constexpr std::chrono::milliseconds most_patience = std::chrono::minutes(5);

std::chrono::milliseconds patience_for(double expected_seconds) {
  const std::chrono::duration<double> limit(4 * expected_seconds);
  return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(limit), least_patience,
                    most_patience);
}

} // namespace

std::optional<router::helping_hand> router::find_help(const route_request& request,
                                                      const route_target& receiver, time_point now,
                                                      bool is_fallback) {
  if (request.prompt.blocks.empty() || request.alone || request.has_source) {
    return std::nullopt;
  }
  prompt_standing own = receiver.kv().standing(request.prompt, now);
  own.cached_tokens = is_fallback ? 0 : own.cached_tokens;
  const prompt_costs costs(request.prompt.tokens, own);
  std::optional<helping_hand> best;
  const auto targets = targets_of(request.endpoint);
  for (auto entry = targets.begin(); entry != targets.end(); ++entry) {
    const route_target& sender = entry->second;
    const std::optional<transfer_way> way = sender.kv().way_to(receiver.kv());
    if (!way || !sender.serves(request.wishes.model) || sender.is_in_doubt(now)) {
      continue;
    }
    const auto consider = [&](engine::transfer_purpose purpose, std::optional<double> seconds) {
      if (seconds && (!best || *seconds < best->seconds)) {
        best = {entry, purpose, way->distance, *seconds};
      }
    };
    const prompt_standing standing = sender.kv().standing(request.prompt, now);
    if (sender.is_prefill() && !receiver.is_prefill() && !request.wishes.is_suspect) {
      consider(engine::transfer_purpose::prefill, costs.by_prefill(standing, *way));
    }
    if (!is_fallback) {
      consider(engine::transfer_purpose::prefix, costs.by_prefix(standing, *way));
    }
  }
  return best;
}

std::optional<engine::kv_source> router::arrange_prompt(const route_request& request,
                                                        const choice& chosen, time_point now) {
  const prompt_outline& prompt = request.prompt;
  kv_outlook& receiver = chosen.target->second.kv();
  const prompt_standing own = receiver.standing(prompt, now);
  std::optional<helping_hand> help = chosen.help;
  if (!help && own.cached_tokens >= least_split_tokens) {
    help = find_help(request, chosen.target->second, now, true);
  }
  // A pull that comes too early costs next to nothing, unless it takes the place of a split. So
  // only the blocks of a split are thought to take time.
  const auto compute_there = [&] {
    receiver.expect_work(prompt, now);
    receiver.expect_blocks(prompt, now);
  };
  if (!help) {
    compute_there();
    return std::nullopt;
  }
  kv_outlook& sender = help->sender->second.kv();
  engine::kv_source source{sender.name(), help->purpose};
  const bool is_prefill = help->purpose == engine::transfer_purpose::prefill;
  if (is_prefill) {
    const prompt_standing theirs = sender.standing(prompt, now);
    source.least_tokens = static_cast<std::uint32_t>(
        prompt_costs(prompt.tokens, own).least_to_ask(theirs, chosen.help.has_value()));
    source.patience = theirs.is_timed ? patience_for(help->seconds) : most_patience;
  }
  if (is_prefill && chosen.help) {
    const time_point ready_at = sender.expect_work(prompt, now);
    sender.expect_blocks(prompt, ready_at);
    receiver.expect_blocks(prompt, ready_at);
  } else {
    compute_there();
  }
  return source;
}

bool router::can_succeed(const route_target& target, const route_target& from) {
  return target.serves(from.model()) && !target.is_prefill() && from.kv().way_to(target.kv());
}

void router::suggest_moves(time_point now, route_effects& effects) {
  const auto sheds = [](const auto& entry) {
    return entry.second.sheds_streams() && entry.second.has_attempts();
  };
  if (std::ranges::none_of(targets_, sheds)) {
    return;
  }
  std::map<replica_location, std::size_t> first_suggestions;
  for (auto& [attempt, where] : placed_) {
    const auto& [location, from] = *where.target;
    const auto could_take = [&source = from](const auto& entry) {
      return can_succeed(entry.second, source);
    };
    const bool is_due = !where.suggested_at || now >= *where.suggested_at + move_retry;
    if (from.sheds_streams() && !where.alone && is_due &&
        std::ranges::any_of(targets_of(location.replica.endpoint), could_take)) {
      if (!std::exchange(where.suggested_at, now)) {
        ++first_suggestions[location];
      }
      effects.emplace_back(suggest_move{attempt, location});
    }
  }
  for (const auto& [location, count] : first_suggestions) {
    const std::string replica = to_string(location.replica);
    effects.emplace_back(event{
        "requests_moving", replica,
        fmt::format("{} {} replica {} with {} KV blocks, as it {}", count,
                    count == 1 ? "request leaves" : "requests leave", replica,
                    count == 1 ? "its" : "their",
                    targets_.at(location).is_prefill() ? "is a prefill replica" : "is draining")});
  }
}

} // namespace troupe::cluster

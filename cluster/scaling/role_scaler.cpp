#include "cluster/scaling/role_scaler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "cluster/placement/gpu_room.hpp"
#include "cluster/placement/replica_draft.hpp"
#include "cluster/placement/sold_capacity.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

constexpr double assumed_start_seconds = 30;
/// An endpoint has spare workers while it has had a request within this time, or expects one.
constexpr double spare_seconds = 3600;
constexpr std::uint32_t most_spares = 4;
constexpr std::int64_t seconds_between_spares = 5;

double in_hundredths(double value) {
  return std::round(value * 100) / 100;
}

} // namespace

role_scaler::role_scaler(replica_group group, load_record earlier, double start_seconds)
    : group_(group), scaler_(0, std::move(earlier)), start_seconds_(start_seconds) {}

void role_scaler::follow(const endpoint_record& endpoint, const scaling_moment& moment,
                         std::vector<event>& events) {
  const std::string& name = endpoint.settings.name;
  const cluster_view& view = moment.view;
  survey_ = survey_role(endpoint, group_, view);
  learn(endpoint, moment.now);
  set_terms(endpoint, view);
  if (std::exchange(is_new_, false) || !moment.is_in_charge) {
    const bool is_awake = group_ == replica_group::decoders && !view.is_asleep(name);
    scaler_.adopt(std::max({survey_.placed, terms_.least, is_awake ? 1U : 0U}));
  }
  add_spares(moment.elapsed_seconds);
  const auto tell = [&](const std::optional<scale_decision>& decision) {
    // The operator's own change of a range has an event already.
    if (decision && moment.is_in_charge &&
        (decision->cause != scale_cause::range || terms_.least < terms_.most ||
         endpoint.settings.scaling.concurrency)) {
      events.push_back({"endpoint_autoscaled", name,
                        fmt::format("endpoint {} goes from {} to {} {}: {}", name, decision->from,
                                    decision->to, noun(endpoint), explain(*decision, terms_))});
    }
  };
  const role_demand demand = demand_on(endpoint.settings, group_, view.demand_of(name), survey_);
  tell(scaler_.react(demand.is_active, terms_));
  for (std::int64_t left = moment.elapsed_seconds; left-- > 0;) {
    tell(scaler_.step(gauge_.read(demand, survey_.supply, moment.now), terms_,
                      moment.unix_second - left));
  }
}

void role_scaler::learn(const endpoint_record& endpoint, time_point now) {
  constexpr double longest_start_seconds = 1800;
  constexpr double least_telling_busy = 0.5;
  for (const replica_id& replica : survey_.ready) {
    if (const auto began = starting_since_.extract(replica)) {
      const double seconds = std::min(seconds_between(began.mapped(), now), longest_start_seconds);
      start_seconds_ = start_seconds_ > 0 ? std::lerp(start_seconds_, seconds, 0.3) : seconds;
    }
  }
  std::erase_if(starting_since_, [&](const auto& each) {
    return std::ranges::count(survey_.starting, each.first) == 0;
  });
  for (const replica_id& replica : survey_.starting) {
    starting_since_.try_emplace(replica, now);
  }

  if (std::exchange(revision_, endpoint.revision) != endpoint.revision) {
    cores_when_busy_.reset();
    has_target_ = false;
  }
  // A range in replicas rests on this, so it follows neither noise nor replicas that have just
  // come.
  constexpr double noise = 0.25;
  if (const double target = survey_.supply.concurrency_target; target > 0) {
    if (!std::exchange(has_target_, true) || endpoint.settings.scaling.concurrency_target ||
        std::abs(target - requests_each_) > noise * requests_each_) {
      requests_each_ = target;
    }
  } else if (!has_target_ && survey_.assumed_requests > 0) {
    requests_each_ = survey_.assumed_requests;
  }
  // The highest counts, since replicas that compete for cores each seem to need fewer.
  if (survey_.cpus > 0 && gauge_.busy() >= least_telling_busy * survey_.supply.ready) {
    cores_when_busy_ = std::max(cores_when_busy_.value_or(0), *survey_.cpus / gauge_.busy());
  }
}

void role_scaler::set_terms(const endpoint_record& endpoint, const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  terms_ = {.least = 0,
            .most = 0,
            .start_seconds = start_seconds_ > 0 ? start_seconds_ : assumed_start_seconds,
            .calm_seconds = settings.scaling.scale_down_seconds.value_or(usual_calm_seconds)};
  if (group_ == replica_group::decoders) {
    terms_.least = replica_floor(endpoint, view.desired(), view);
    terms_.most = config::most_decoders(settings);
  } else if (settings.split) {
    terms_.least = settings.split->prefill.min;
    terms_.most = settings.split->prefill.max;
  }
  if (const auto& range = settings.scaling.concurrency;
      range && group_ == replica_group::decoders) {
    const auto replicas_at = [&](std::uint32_t requests) {
      const double count = requests_each_ > 0 ? std::ceil(requests / requests_each_) : 1;
      return std::clamp(static_cast<std::uint32_t>(requests > 0 ? count : 0), terms_.least,
                        terms_.most);
    };
    std::tie(terms_.least, terms_.most) =
        std::pair(replicas_at(range->min), replicas_at(range->max));
  }
}

std::optional<replica_claim> role_scaler::claim(const endpoint_record& endpoint,
                                                const cluster_view& view, double seconds) const {
  if (terms_.most == 0) {
    return std::nullopt;
  }
  const std::variant<assignment, obstacle> found = draft_replica(
      endpoint, group_ == replica_group::prefillers ? replica_role::prefill : replica_role::both,
      view);
  const auto* draft = std::get_if<assignment>(&found);
  if (draft == nullptr) {
    return std::nullopt;
  }
  const config::endpoint_settings& settings = endpoint.settings;
  const assignment& example = survey_.example ? *survey_.example : *draft;
  const std::uint32_t wanted = seconds > 0 ? scaler_.count_in(seconds, terms_) : scaler_.count();
  // Cores that were neither asked for nor sold are claimed only as far as they are used.
  const bool is_sold = sold_units(view.desired(), settings.name) > 0;
  const bool only_drives_gpu = draft->is_on_gpu && draft->runtime == config::runtime_kind::troupe;
  const double threads = only_drives_gpu ? 1 : std::max(example.grant.threads, 1U);
  double gpus = gpu_share_of({}, *draft);
  for (const node_view& node : view.nodes) {
    gpus = std::min(gpus, gpu_share_of(node.status.capacity.gpus, *draft));
  }
  const double in_use = is_sold || wanted > scaler_.count()
                            ? 1
                            : std::min(scaler_.planned_load() / std::max(wanted, 1U), 1.0);
  const double cores = in_use * std::min(cores_when_busy_.value_or(threads), threads);
  // The first replica is what lets an endpoint answer at all.
  return replica_claim{.settings = &settings,
                       .cores = settings.resources.cpus ? *settings.resources.cpus : cores,
                       .memory = footprint_of(is_sized_by_node(*draft) ? *draft : example),
                       .floor = std::max(terms_.least, std::min(wanted, 1U)),
                       .wanted = wanted,
                       .gpus = gpus,
                       .workers = draft->rank_count(),
                       .is_sized_by_node = is_sized_by_node(*draft)};
}

void role_scaler::grant(std::uint32_t count, const endpoint_record& endpoint,
                        std::vector<event>& events) {
  const auto ceiling = count < scaler_.count() ? std::optional(count) : std::nullopt;
  if (std::exchange(ceiling_, ceiling) != ceiling && ceiling) {
    const std::string& name = endpoint.settings.name;
    events.push_back({"endpoint_short", name,
                      fmt::format("endpoint {} gets {} of the {} {} that it wants: after minimums "
                                  "and guarantees, that is its fair share of the cores and memory",
                                  name, count, scaler_.count(), noun(endpoint))});
  }
}

std::uint32_t role_scaler::count() const {
  return std::max(std::min(scaler_.count(), ceiling_.value_or(scaler_.count())), terms_.least);
}

std::uint32_t role_scaler::spares() const {
  const std::uint32_t workers = std::min(workers_, terms_.most);
  return std::min(workers - std::min(workers, count()), most_spares);
}

void role_scaler::add_spares(std::int64_t elapsed_seconds) {
  const bool is_at_ease = survey_.ready.size() >= count() && gauge_.busy() < count();
  seconds_at_ease_ = is_at_ease ? seconds_at_ease_ + elapsed_seconds : 0;
  if (count() == 0) {
    workers_ = wanted_spares();
  } else if (seconds_at_ease_ >= seconds_between_spares) {
    seconds_at_ease_ = 0;
    workers_ = std::min(std::max(workers_, count()) + 1, count() + wanted_spares());
  }
}

// Nothing forecasts a spike, but the range says how large a one its operator expects.
std::uint32_t role_scaler::wanted_spares() const {
  constexpr std::uint32_t room_for_each = 4;
  constexpr double outlook_seconds = 600;
  const std::uint32_t now = scaler_.count();
  const bool is_in_use = static_cast<double>(scaler_.idle_seconds()) < spare_seconds ||
                         scaler_.count_in(spare_seconds, terms_) > now;
  if (ceiling_ || now >= terms_.most || !is_in_use) {
    return 0;
  }
  const std::uint32_t for_a_spike = (terms_.most - now + room_for_each - 1) / room_for_each;
  return std::min(std::max(scaler_.count_in(outlook_seconds, terms_) - now, for_a_spike),
                  most_spares);
}

role_scaling role_scaler::report(const endpoint_record& endpoint) const {
  const auto& [load, usual_load, spare, forecast] = scaler_.inputs();
  const replica_role decoding = endpoint.settings.split ? replica_role::decode : replica_role::both;
  return {.endpoint = endpoint.settings.name,
          .role = group_ == replica_group::prefillers ? replica_role::prefill : decoding,
          .inputs = {in_hundredths(load), in_hundredths(usual_load), in_hundredths(spare),
                     in_hundredths(forecast)},
          .concurrency_target = in_hundredths(requests_each_),
          .start_seconds = in_hundredths(terms_.start_seconds),
          .least = terms_.least,
          .most = terms_.most,
          .wanted = scaler_.count(),
          .granted = count()};
}

std::string role_scaler::noun(const endpoint_record& endpoint) const {
  if (group_ == replica_group::prefillers) {
    return "prefill replicas";
  }
  return endpoint.settings.split ? "decode replicas" : "replicas";
}

} // namespace troupe::cluster

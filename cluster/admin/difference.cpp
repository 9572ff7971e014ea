#include "cluster/admin/difference.hpp"

#include <fmt/format.h>

#include "cluster/admin/calibration.hpp"
#include "cluster/admin/tenant_words.hpp"
#include "config/model_address.hpp"
#include "config/replica_counts.hpp"
#include "config/values.hpp"

namespace troupe::cluster {
namespace {

/// The end of an event's kind, and its message after the subject.
struct wording {
  std::string verb;
  std::string words;
};

std::string counts_of(const config::endpoint_settings& settings) {
  return settings.split || settings.scaling.concurrency ? counts_text(settings)
                                                        : to_string(settings.replicas);
}

/// What has changed, each part after a comma.
std::string scaling_change(const config::scaling_settings& before,
                           const config::scaling_settings& after) {
  const auto& [concurrency, target, seconds, traffic] = after;
  std::string text;
  if (target != before.concurrency_target) {
    text += ", concurrency target " + (target ? std::to_string(*target) : "learned");
  }
  if (seconds != before.scale_down_seconds) {
    text +=
        ", scaling down after " + (seconds ? config::format_seconds(*seconds) : "the usual time");
  }
  if (traffic != before.traffic) {
    text += traffic ? fmt::format(", with {}% of the requests", *traffic) : ", in steps";
  }
  return text;
}

/// The same for its guards, its media pool and its request log.
std::string stage_change(const config::endpoint_settings& before,
                         const config::endpoint_settings& after) {
  std::string text;
  if (after.guards != before.guards) {
    text += after.guards.empty() ? ", no guards" : ", guarded by";
    for (const config::guard_settings& guard : after.guards) {
      text += " " + guard.endpoint;
    }
  }
  if (const auto& range = after.media.replicas; range != before.media.replicas) {
    text += ", media replicas " + (range ? to_string(*range) : "as usual");
  }
  if (after.media.hosts != before.media.hosts) {
    text += fmt::format(", media hosts [{}]", fmt::join(after.media.hosts, " "));
  }
  if (const auto& log = after.request_log; log != before.request_log) {
    text += log ? fmt::format(", logging {:g}% of requests for {}", log->sample * 100,
                              config::format_seconds(log->keep_seconds))
                : ", no request log";
  }
  return text;
}

std::string targets_of(const config::target_settings& targets) {
  const auto& [seconds, rate] = targets;
  return fmt::format("first token {}, tokens a second {}",
                     seconds ? config::format_seconds(*seconds) : "derived",
                     rate ? fmt::format("{}", *rate) : "derived");
}

std::optional<price_list> prices_of(const endpoint_record* endpoint) {
  if (endpoint == nullptr || !endpoint->reference) {
    return std::nullopt;
  }
  return endpoint->reference->prices;
}

/// Ratings change by themselves, and are nobody's setting.
bool differ(const endpoint_record& left, endpoint_record right) {
  right.ratings = left.ratings;
  return left != right;
}

template <class Record>
bool differ(const Record& left, const Record& right) {
  return left != right;
}

wording repricing(const endpoint_record& before, const reference_replica& after) {
  return {"recalibrated",
          fmt::format("is recalibrated on {}. Before, {}. Now, {}", after.origin,
                      before.reference ? to_string(before.reference->prices) : "it had no prices",
                      to_string(after.prices))};
}

// In each of these, null stands for a record that does not exist, and the two are never both null.

wording word(const endpoint_record* before, const endpoint_record* after) {
  if (after == nullptr) {
    return {"deleted", "is deleted"};
  }
  const config::endpoint_settings& settings = after->settings;
  const std::string facts = fmt::format("revision {}, model {}, {}", after->revision,
                                        config::shown_model(settings.model), counts_text(settings));
  if (before == nullptr) {
    return {"created", "is created: " + facts};
  }
  if (before->version == after->version && after->reference) {
    return repricing(*before, *after->reference);
  }
  if (before->revision == after->revision && before->settings.targets != settings.targets) {
    return {"updated",
            fmt::format("is updated: {}, targets: {}", facts, targets_of(settings.targets))};
  }
  if (before->revision == after->revision && counts_of(before->settings) == counts_of(settings)) {
    return {"updated", "is updated: " + facts +
                           scaling_change(before->settings.scaling, settings.scaling) +
                           stage_change(before->settings, settings)};
  }
  if (before->previous && before->previous->revision == after->revision) {
    return {"rolled_back",
            fmt::format("is rolled back from revision {} to {}", before->revision, facts)};
  }
  if (before->revision == after->revision) {
    return {"scaled", fmt::format("is scaled from {} to {}", counts_of(before->settings),
                                  counts_of(settings))};
  }
  if (before->settings == settings) {
    return {"restarted", fmt::format("restarts as revision {}", after->revision)};
  }
  return {"updated", "is updated: " + facts};
}

wording word(const config::tenant_settings* before, const config::tenant_settings* after) {
  if (after == nullptr) {
    return {"deleted", "is deleted"};
  }
  if (before != nullptr) {
    return {"updated", tenant_news(*before, *after)};
  }
  const std::string terms = tenant_news({after->name, after->key_sha256}, *after);
  return {"created", terms.empty() ? "is created" : "is created, and " + terms};
}

wording word(const token_record* before, const token_record* after) {
  if (after == nullptr) {
    return {"deleted", "is revoked"};
  }
  const std::string verb = before == nullptr ? "created" : "updated";
  return {verb, fmt::format("is {}, with the role {}", verb, to_string(after->role))};
}

wording word(const node_record* /*before*/, const node_record* after) {
  if (after == nullptr) {
    return {"forgotten", "is forgotten"};
  }
  if (after->drain == drain_mode::none) {
    return {"undrained", "takes replicas again"};
  }
  return {"drained", after->drain == drain_mode::forced ? "drains by force" : "drains"};
}

template <class Record>
void note(const std::string& kind, const std::string& name, const Record* before,
          const Record* after, state_difference& found) {
  const auto record = [&](const wording& news) {
    found.events.push_back(
        {kind + "_" + news.verb, name, fmt::format("{} {} {}", kind, name, news.words)});
  };
  state_change change{.kind = kind, .name = name, .action = "update"};
  if (before == nullptr || after == nullptr) {
    change.action = before == nullptr ? "create" : "delete";
  }
  if constexpr (std::is_same_v<Record, endpoint_record>) {
    if (before != nullptr) {
      change.before = before->settings;
    }
    if (after != nullptr) {
      change.after = after->settings;
      change.restarts = before != nullptr && before->revision != after->revision;
    }
    if (before != nullptr && after != nullptr && prices_of(before) != prices_of(after)) {
      change.prices_before = prices_of(before);
      change.prices_after = prices_of(after);
      // A restore may change settings and prices at once, and the prices need their own record.
      if (before->version != after->version && after->reference) {
        record(repricing(*before, *after->reference));
      }
    }
  } else if constexpr (std::is_same_v<Record, config::tenant_settings>) {
    change.tenant_before = before != nullptr ? std::optional(*before) : std::nullopt;
    change.tenant_after = after != nullptr ? std::optional(*after) : std::nullopt;
  }
  found.changes.push_back(std::move(change));
  record(word(before, after));
}

template <class Record>
void compare_lists(const std::string& kind, const std::vector<Record>& before,
                   const std::vector<Record>& after, state_difference& found) {
  for (const Record& each : after) {
    const Record* old = find_named(before, record_name(each));
    if (old == nullptr || differ(*old, each)) {
      note(kind, record_name(each), old, &each, found);
    }
  }
  for (const Record& old : before) {
    if (find_named(after, record_name(old)) == nullptr) {
      note<Record>(kind, record_name(old), &old, nullptr, found);
    }
  }
}

} // namespace

state_difference compare_states(const desired_state& before, const desired_state& after) {
  state_difference found;
  compare_lists("endpoint", before.endpoints, after.endpoints, found);
  // One that follows from a first deployment or a deletion is no change of its own.
  if (const std::string& name = after.default_endpoint;
      name != before.default_endpoint &&
      find_named(after.endpoints, before.default_endpoint) != nullptr) {
    found.changes.push_back({.kind = "default_endpoint", .name = name, .action = "update"});
    found.events.push_back({"default_endpoint_updated", name,
                            fmt::format("endpoint {} answers /invocations, in place of {}", name,
                                        before.default_endpoint)});
  }
  compare_lists("tenant", before.tenants, after.tenants, found);
  compare_lists("token", before.tokens, after.tokens, found);
  compare_lists("node", before.nodes, after.nodes, found);
  if (after.finalized_format != before.finalized_format) {
    const std::string format = std::to_string(after.finalized_format.value_or(0));
    found.changes.push_back({.kind = "format", .name = format, .action = "update"});
    found.events.push_back({"upgrade_finalized", format,
                            "the upgrade is finalized: the store may now take format " + format});
  }
  return found;
}

} // namespace troupe::cluster

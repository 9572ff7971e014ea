#include "cluster/admin/tenant_words.hpp"

#include <fmt/format.h>

#include "cluster/types/tenant_keys.hpp"

namespace troupe::cluster {
namespace {

using phrases = std::vector<std::string>;

std::string listed_or(const phrases& items, const char* otherwise) {
  return items.empty() ? otherwise : fmt::to_string(fmt::join(items, ", "));
}

std::string words_for(const config::tenant_limits& limits) {
  phrases parts;
  const auto add = [&](const auto& limit, const char* unit) {
    if (limit) {
      parts.push_back(fmt::format("{} {}", *limit, unit));
    }
  };
  add(limits.requests, "requests");
  add(limits.tokens, "tokens");
  add(limits.model_units, "model units");
  return parts.empty() ? "has no limits"
                       : fmt::format("is limited to {} a minute", fmt::join(parts, ", "));
}

std::string words_for(const std::map<std::string, double>& provisioned) {
  phrases parts;
  for (const auto& [endpoint, units] : provisioned) {
    parts.push_back(fmt::format("{} model units a minute of {}", units, endpoint));
  }
  return fmt::format("has {} provisioned", listed_or(parts, "nothing"));
}

std::map<std::string, std::string> current_hashes(const config::tenant_settings& tenant) {
  std::map<std::string, std::string> hashes;
  for (const config::tenant_key& key : keys_of(tenant)) {
    if (!key.expires_at) {
      hashes.emplace(key.name, key.sha256);
    }
  }
  return hashes;
}

void add_key_news(const config::tenant_settings& before, const config::tenant_settings& after,
                  phrases& news) {
  const bool is_rekeyed = before.key_sha256 != after.key_sha256;
  if (is_rekeyed) {
    news.emplace_back("has a new key");
  }
  const auto old_hashes = current_hashes(before);
  const auto hashes = current_hashes(after);
  for (const auto& [name, sha256] : hashes) {
    const auto old = old_hashes.find(name);
    if (is_rekeyed && name == default_key_name) {
      continue;
    }
    if (old == old_hashes.end()) {
      news.push_back(fmt::format("has a new key {}", name));
    } else if (old->second != sha256) {
      news.push_back(fmt::format("has its key {} rotated", name));
    }
  }
  for (const auto& old : old_hashes) {
    if (!hashes.contains(old.first)) {
      news.push_back(fmt::format("has its key {} revoked", old.first));
    }
  }
  if (news.empty() && before.keys != after.keys) {
    news.emplace_back("has a rotated key revoked");
  }
}

} // namespace

std::string tenant_news(const config::tenant_settings& before,
                        const config::tenant_settings& after) {
  phrases news;
  add_key_news(before, after, news);
  if (before.endpoints != after.endpoints) {
    news.push_back("may use " + (after.endpoints ? listed_or(*after.endpoints, "no endpoint")
                                                 : "every endpoint"));
  }
  if (before.limits != after.limits) {
    news.push_back(words_for(after.limits));
  }
  if (before.provisioned != after.provisioned) {
    news.push_back(words_for(after.provisioned));
  }
  return fmt::to_string(fmt::join(news, "; "));
}

} // namespace troupe::cluster

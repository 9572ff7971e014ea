#include "engine/vision/picture_cache.hpp"

#include <utility>

#include <fmt/core.h>
#include <xxhash.h>

#include "engine/types/elements.hpp"

namespace troupe::engine {

std::string picture_cache::key_of(std::string_view scope, picture_kind kind,
                                  std::string_view file) {
  const XXH128_hash_t hash = XXH3_128bits(file.data(), file.size());
  return fmt::format("{:016x}{:016x}{}{}", hash.high64, hash.low64, static_cast<int>(kind), scope);
}

std::shared_ptr<const prediction> picture_cache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->prepared;
}

void picture_cache::add(const std::string& key, std::shared_ptr<const prediction> prepared) {
  const std::size_t bytes = key.size() + content_bytes(prepared->outputs);
  const std::scoped_lock lock(mutex_);
  if (by_key_.contains(key)) {
    return;
  }
  entries_.push_front({key, std::move(prepared), bytes});
  by_key_.emplace(entries_.front().key, entries_.begin());
  for (bytes_ += bytes; bytes_ > capacity_bytes_; entries_.pop_back()) {
    bytes_ -= entries_.back().bytes;
    by_key_.erase(entries_.back().key);
  }
}

} // namespace troupe::engine

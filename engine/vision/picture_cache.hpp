#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "engine/types/picture.hpp"

namespace troupe::engine {

/// The pictures that were last prepared, by their contents. Any thread may use it.
class picture_cache {
public:
  explicit picture_cache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// Only requests of one `scope` share an entry, so none can tell what another has sent.
  [[nodiscard]] static std::string key_of(std::string_view scope, picture_kind kind,
                                          std::string_view file);

  /// Null if it is not there.
  [[nodiscard]] std::shared_ptr<const prediction> find(const std::string& key);
  void add(const std::string& key, std::shared_ptr<const prediction> prepared);

private:
  struct entry {
    std::string key;
    std::shared_ptr<const prediction> prepared;
    std::size_t bytes = 0;
  };

  std::size_t capacity_bytes_;
  std::mutex mutex_;
  /// The last used first.
  std::list<entry> entries_;
  std::unordered_map<std::string_view, std::list<entry>::iterator> by_key_;
  std::size_t bytes_ = 0;
};

} // namespace troupe::engine

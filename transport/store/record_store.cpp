#include "transport/store/record_store.hpp"

#include <fmt/core.h>

namespace troupe::transport::store {

std::optional<std::string> record_store::load(const std::string& key) {
  auto found = list(key).extract(key);
  if (found.empty()) {
    return std::nullopt;
  }
  return std::move(found.mapped());
}

void record_store::save(const record_changes& changes) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : changes) {
    bytes += key.size() + (value ? value->size() : 0);
  }
  if (bytes > max_save_bytes) {
    throw store_error(
        fmt::format("a save of {} bytes is over the store's limit of {}", bytes, max_save_bytes));
  }
  write(changes);
}

} // namespace troupe::transport::store

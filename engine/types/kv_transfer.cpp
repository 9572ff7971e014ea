#include "engine/types/kv_transfer.hpp"

#include <array>
#include <cstddef>

namespace troupe::engine {

std::string_view to_string(transfer_purpose purpose) {
  constexpr std::array names{"prefill", "prefix", "precopy", "migration"};
  return names.at(static_cast<std::size_t>(purpose));
}

std::string_view to_string(transfer_state state) {
  constexpr std::array names{"waiting", "moving", "revoking", "done", "failed", "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

} // namespace troupe::engine

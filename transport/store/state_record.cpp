#include "transport/store/state_record.hpp"

#include <fmt/core.h>

#include "cluster/types/state_format.hpp"
#include "transport/wire/frame.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::transport::store {

std::optional<cluster::desired_state> load_state(record_store& store) {
  const std::optional<std::string> bytes = store.load(state_key);
  if (!bytes) {
    return std::nullopt;
  }
  try {
    return wire::decode_state(*bytes);
  } catch (const wire::wire_error& error) {
    throw store_error(fmt::format("the stored state cannot be read: {}", error.what()));
  }
}

record_changes changes_for(const cluster::desired_state& state) {
  return {{state_key, wire::encode_state(state)},
          {format_key, std::to_string(cluster::format_of(state))}};
}

} // namespace troupe::transport::store

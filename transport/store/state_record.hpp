#pragma once

#include <optional>

#include "cluster/types/desired_state.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::transport::store {

inline constexpr const char* state_key = "state";

/// Absent: none was ever saved. Throws `store_error`.
std::optional<cluster::desired_state> load_state(record_store& store);

/// What to save in order to replace the desired state.
record_changes changes_for(const cluster::desired_state& state);

} // namespace troupe::transport::store

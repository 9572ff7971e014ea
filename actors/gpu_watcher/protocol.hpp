#pragma once

#include <string>

#include "actors/framework/caf.hpp"

namespace troupe::actors {

/// A worker has ended because this GPU failed. Nothing comes back, and a repeat counts again.
struct gpu_faulted {
  std::string uuid;
  std::string error;
};

using gpu_watcher_actor = accepts<gpu_faulted>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::gpu_faulted)

#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "engine/types/model_source.hpp"

namespace troupe::engine {

/// A call to a GPU has failed. After a fault in a kernel every later call of the process does too,
/// so the only way on is a new process.
class device_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Memory could not be had, which says nothing against the GPU.
class device_memory_error : public device_error {
public:
  using device_error::device_error;
};

/// A GPU computes wrong results.
class self_check_error : public model_error {
public:
  using model_error::model_error;
};

/// Another worker does not answer, or the way to it has failed.
class peer_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Why an engine can take no more steps.
struct engine_failure {
  std::string error;
  /// Otherwise it has lost another rank.
  bool is_device_fault = false;
};

/// Runs `work`. Absent unless that ends in one of the two errors that no engine outlives.
template <class Work>
std::optional<engine_failure> failure_of(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const device_error& error) {
    return engine_failure{error.what(), true};
  } catch (const peer_error& error) {
    return engine_failure{error.what(), false};
  }
}

} // namespace troupe::engine

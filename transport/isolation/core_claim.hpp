#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Some of this process's cores, with their hyperthreads: those that it has claimed the least
/// itself, and among them those that the fewest others have.
///
/// A claim is an abstract socket name, so nodes that share a machine keep out of each other's way
/// without knowing of each other, and a claim cannot outlast its node.
class core_claim {
public:
  /// Claims nothing if there are no more than `cores`.
  explicit core_claim(std::uint32_t cores);

  /// Logical CPUs, rising. Empty: all.
  [[nodiscard]] const std::vector<int>& cpus() const { return cpus_; }

  /// Binds the calling thread to them. Safe between `fork` and `exec`.
  [[nodiscard]] bool enter() const;

private:
  std::vector<int> cpus_;
  std::vector<file_descriptor> names_;
  /// One for each core, whose count of owners tells how often this process has claimed that.
  std::vector<std::shared_ptr<const int>> shares_;
};

} // namespace troupe::transport

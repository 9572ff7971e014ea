#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <vector>

#include "cluster/types/process_vitals.hpp"
#include "transport/process/process_table.hpp"
#include "transport/process/vitals.hpp"

namespace troupe::transport {

/// A process and its descendants, whatever groups and sessions they have moved to. The root has to
/// be a subreaper, or orphans would leave the tree before they are seen. Any thread may call it.
class process_tree {
public:
  /// The age of a listing that will do for watching and measuring.
  static constexpr std::chrono::milliseconds recent{100};

  explicit process_tree(std::int32_t root);

  /// Looks for new members, which takes a listing of all the machine's processes, unless
  /// there is one of `max_age`. The next three know only those that have been found.
  void survey(std::chrono::milliseconds max_age = {});

  /// Summed. It is stopped if the root or one of its own children is.
  [[nodiscard]] cluster::process_vitals vitals(vitals_depth depth) const;

  /// What the kernel cannot drop, swap included. A page that several share counts for each.
  [[nodiscard]] std::uint64_t most_memory_bytes() const;
  /// The same, but such a page counts once. It walks their page tables, which takes long.
  [[nodiscard]] std::uint64_t exact_memory_bytes() const;

  /// Also those that were seen in the tree before the root ended.
  void kill();

private:
  using member = listed_process;

  [[nodiscard]] std::vector<member> members() const;

  std::int32_t root_;
  mutable std::mutex members_mutex_;
  std::vector<member> members_;
  /// Apart from the other, so that no reader waits for a survey.
  std::mutex survey_mutex_;
};

} // namespace troupe::transport

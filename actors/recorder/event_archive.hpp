#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "actors/framework/work_queue.hpp"
#include "cluster/admin/event_history.hpp"

namespace troupe::actors {

/// A node's event history. It outlives the recorder, which alone adds to it, and with a file also
/// the process. Any thread may call it, and no call waits for the disk.
class event_archive {
public:
  /// A file that cannot be read or written costs a warning.
  explicit event_archive(std::optional<std::filesystem::path> file);
  event_archive(const event_archive&) = delete;
  event_archive& operator=(const event_archive&) = delete;
  /// Writes what is left.
  ~event_archive();

  /// These are as in `cluster::event_history`.
  cluster::kept_event add(cluster::event what, std::optional<std::uint64_t> origin_cursor,
                          std::chrono::milliseconds unix_time);
  [[nodiscard]] std::uint64_t latest_from(const std::string& node) const;
  [[nodiscard]] std::vector<cluster::kept_event> find(const cluster::event_query& query) const;

private:
  void write_new_events();

  std::filesystem::path file_;
  mutable std::mutex mutex_;
  cluster::event_history history_;
  bool is_write_queued_ = false;

  // Only the writer uses these three.
  /// Absent: the file may end in half a line, so it is written afresh.
  std::optional<std::size_t> lines_in_file_;
  std::uint64_t last_written_ = 0;
  bool has_warned_ = false;
  std::unique_ptr<work_queue> writer_;
};

} // namespace troupe::actors

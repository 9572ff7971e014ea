#include "actors/recorder/event_archive.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include <spdlog/spdlog.h>

#include "transport/admin/events.hpp"
#include "transport/files/durable_file.hpp"

namespace troupe::actors {
namespace {

void append_to_file(const std::filesystem::path& file, const std::string& lines) {
  std::ofstream output(file, std::ios::app | std::ios::binary);
  if (!(output << lines << std::flush)) {
    throw std::system_error(errno, std::generic_category());
  }
}

} // namespace

event_archive::event_archive(std::optional<std::filesystem::path> file) {
  if (!file) {
    return;
  }
  file_ = std::move(*file);
  writer_ = std::make_unique<work_queue>(work_queue::settings{.thread_name = "troupe-events"});
  try {
    if (const auto bytes = transport::read_file_if_any(file_)) {
      history_ = cluster::event_history(
          transport::admin::decode_event_lines({bytes->data(), bytes->size()}));
    }
  } catch (const std::exception& error) {
    spdlog::warn("cannot read the earlier events in {}: {}", file_.string(), error.what());
  }
}

event_archive::~event_archive() {
  writer_.reset();
  if (is_write_queued_) {
    write_new_events();
  }
}

cluster::kept_event event_archive::add(cluster::event what,
                                       std::optional<std::uint64_t> origin_cursor,
                                       std::chrono::milliseconds unix_time) {
  const std::scoped_lock lock(mutex_);
  if (writer_ && !is_write_queued_) {
    is_write_queued_ = writer_->try_push(0, [this] { write_new_events(); });
  }
  return history_.add(std::move(what), origin_cursor, unix_time);
}

std::uint64_t event_archive::latest_from(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return history_.latest_from(node);
}

std::vector<cluster::kept_event> event_archive::find(const cluster::event_query& query) const {
  const std::scoped_lock lock(mutex_);
  return history_.find(query);
}

void event_archive::write_new_events() {
  const std::size_t lines = std::exchange(lines_in_file_, std::nullopt).value_or(0);
  const bool appends = lines > 0 && lines < 2 * cluster::event_capacity;
  try {
    std::unique_lock lock(mutex_);
    is_write_queued_ = false;
    const std::vector<cluster::kept_event> events =
        history_.find({.after = appends ? last_written_ : 0, .limit = cluster::event_capacity});
    lock.unlock();
    const std::string text = transport::admin::encode_event_lines(events);
    if (appends) {
      append_to_file(file_, text);
    } else {
      transport::replace_file(file_, text);
    }
    lines_in_file_ = (appends ? lines : 0) + events.size();
    last_written_ = events.empty() ? last_written_ : events.back().cursor;
    has_warned_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(has_warned_, true)) {
      spdlog::warn("cannot save events in {}: {}", file_.string(), error.what());
    }
  }
}

} // namespace troupe::actors

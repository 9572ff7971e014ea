#include "transport/request_log/request_log.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <spdlog/spdlog.h>

#include "transport/request_log/log_record.hpp"

namespace troupe::transport {
namespace {

constexpr std::size_t most_waiting_bytes = 64UL << 20U;
/// About what a story takes beside its contents.
constexpr std::size_t bare_story_bytes = 2048;
/// A write that fails loses all its records.
constexpr std::uint64_t most_write_bytes = 256UL << 10U;
constexpr double most_seconds_between_sweeps = 60;

} // namespace

void request_log::follow(const cluster::desired_state& state) {
  settings_table settings;
  double highest = 0;
  for (const cluster::endpoint_record& endpoint : state.endpoints) {
    if (const auto& log = endpoint.settings.request_log) {
      settings.emplace(endpoint.settings.name, *log);
      highest = std::max(highest, log->sample);
    }
  }
  const std::scoped_lock lock(mutex_);
  if (!queue_ && !settings.empty()) {
    queue_.emplace(
        telemetry::batch_settings{"troupe-requests", most_waiting_bytes, std::chrono::seconds(1)},
        [this](const std::vector<cluster::request_story>& stories) { write(stories); });
  }
  settings_ = std::move(settings);
  highest_sample_ = highest;
}

double request_log::sample_of(const std::string& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = settings_.find(endpoint);
  return found == settings_.end() ? 0 : found->second.sample;
}

void request_log::add(cluster::request_story story) {
  const auto& [request, reply, text] = story.contents.value();
  const std::size_t bytes =
      bare_story_bytes + request.bytes.size() + reply.bytes.size() + text.bytes.size();
  const std::string endpoint = story.record.endpoint;
  if (!queue_->try_push(std::move(story), bytes)) {
    metrics_.count_log_records(endpoint, false, 1);
  }
}

void request_log::write(const std::vector<cluster::request_story>& stories) {
  std::unique_lock lock(mutex_);
  const settings_table settings = settings_;
  lock.unlock();
  for (const auto& [endpoint, limits] : settings) {
    if (!files_.contains(endpoint)) {
      files_.emplace(endpoint, endpoint_files{{folder_ / endpoint, node_}});
      metrics_.count_log_records(endpoint, true, 0);
    }
    files_.at(endpoint).limits = limits;
  }
  for (const cluster::request_story& story : stories) {
    const auto found = files_.find(story.record.endpoint);
    if (found == files_.end()) {
      continue;
    }
    endpoint_files& files = found->second;
    const std::string line = encode_log_record(story, node_);
    // Its file would be too large to keep, and take other records along.
    if (line.size() > files.limits.max_bytes / 2) {
      metrics_.count_log_records(found->first, false, 1);
      continue;
    }
    files.lines += line;
    ++files.records;
    if (files.lines.size() >=
        std::min(most_write_bytes, log_folder::file_bytes(files.limits) / 8)) {
      flush(found->first, files);
    }
  }
  for (auto& [endpoint, files] : files_) {
    flush(endpoint, files);
    const auto now = std::chrono::system_clock::now();
    const double pause = std::min(files.limits.keep_seconds, most_seconds_between_sweeps);
    if (now - files.swept_at >= std::chrono::duration<double>(pause)) {
      files.swept_at = now;
      files.folder.sweep(files.limits, now);
    }
  }
  std::erase_if(files_, [&](const auto& each) { return !settings.contains(each.first); });
}

void request_log::flush(const std::string& endpoint, endpoint_files& files) {
  if (files.records == 0) {
    return;
  }
  try {
    files.folder.append(std::exchange(files.lines, {}), files.limits,
                        std::chrono::system_clock::now());
    files.is_failing = false;
  } catch (const std::system_error& error) {
    if (!std::exchange(files.is_failing, true)) {
      spdlog::warn("the request log in {} drops records: {}", (folder_ / endpoint).string(),
                   error.code().message());
    }
  }
  metrics_.count_log_records(endpoint, !files.is_failing, std::exchange(files.records, 0));
}

} // namespace troupe::transport

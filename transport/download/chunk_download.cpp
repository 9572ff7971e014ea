#include "transport/download/chunk_download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "transport/download/chunk_file.hpp"
#include "transport/download/retries.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_connections = 8;
constexpr std::chrono::milliseconds report_interval{100};
/// On a slow link a chunk takes minutes, which a kill should not cost.
constexpr std::chrono::seconds record_interval{5};

class ranges_refused : public std::exception {};
class round_ended : public std::exception {};

/// One go at the chunks that a file lacks, each connection on a thread of its own.
///
/// One connection starts, and the others once it has shown that the server gives ranges. Each
/// failure hands its chunk back and costs the round a connection, and each success wins one back.
/// So a server that allows only a few gets only those, and the round ends if none is left.
class chunk_round {
public:
  chunk_round(connection_pool& source, const download_order& order, chunk_file& file)
      : source_(source), order_(order), file_(file), bytes_done_(*order.size) {
    for (std::size_t chunk = 0; chunk < file.chunks(); ++chunk) {
      if (const auto [first, end] = file.missing(chunk); first < end) {
        pending_.push_back(chunk);
        bytes_done_ -= end - first;
      }
    }
    connections_ = std::min(most_connections, pending_.size());
  }
  chunk_round(const chunk_round&) = delete;
  chunk_round& operator=(const chunk_round&) = delete;

  ~chunk_round() {
    // All at once, since each may take a second to notice.
    for (std::jthread& thread : threads_) {
      thread.request_stop();
    }
  }

  /// Throws unless the file is whole.
  void run(download_progress& progress, const progress_listener& on_progress) {
    for (std::size_t count = 0; count < connections_; ++count) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
    for (bool has_ended = false; !has_ended;) {
      has_ended = ends_soon();
      progress.bytes_done = bytes_done_;
      on_progress(progress);
    }
    const std::scoped_lock lock(mutex_);
    if (verdict_ || !pending_.empty()) {
      std::rethrow_exception(verdict_ ? verdict_ : setback_);
    }
  }

private:
  bool ends_soon() {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, report_interval, [this] {
      return verdict_ || (running_ == 0 && (pending_.empty() || allowed_ == 0));
    });
  }

  void work(const std::stop_token& stop) {
    const auto may_begin = [this] { return !verdict_ && !pending_.empty() && running_ < allowed_; };
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, may_begin) && !stop.stop_requested()) {
      const std::size_t chunk = pending_.front();
      pending_.pop_front();
      ++running_;
      std::string shortcut = shortcut_;
      lock.unlock();
      try {
        shortcut = fetch(chunk, std::move(shortcut), stop);
        lock.lock();
        shortcut_ = std::move(shortcut);
        allowed_ = std::min(allowed_ + 1, connections_);
      } catch (const source_unavailable&) {
        lock.lock();
        setback_ = std::current_exception();
        shortcut_.clear();
        allowed_ = std::max<std::size_t>(allowed_, 1) - 1;
      } catch (...) {
        lock.lock();
        verdict_ = verdict_ ? verdict_ : std::current_exception();
      }
      if (const auto [first, end] = file_.missing(chunk); first < end) {
        pending_.push_front(chunk);
      }
      --running_;
      changed_.notify_all();
    }
  }

  /// Returns the next request's shortcut. It has gained something, if not the whole chunk.
  std::string fetch(std::size_t chunk, std::string shortcut, const std::stop_token& stop) {
    const chunk_file::stretch wanted = file_.missing(chunk);
    std::uint64_t offset = wanted.first;
    auto next_record = std::chrono::steady_clock::now() + record_interval;
    const auto take = [&](const transfer& reply, std::string_view bytes) {
      if (offset == wanted.first) {
        require_part(reply_span(reply, order_), wanted);
      }
      if (bytes.size() > wanted.end - offset) {
        throw engine::model_error(fmt::format("the server of {} sent more of {} than it announced",
                                              order_.model, order_.name));
      }
      file_.write(offset, bytes);
      offset += bytes.size();
      bytes_done_ += bytes.size();
    };
    const auto tick = [&] {
      if (stop.stop_requested()) {
        throw round_ended();
      }
      if (std::chrono::steady_clock::now() >= next_record) {
        file_.record(chunk, offset);
        next_record = std::chrono::steady_clock::now() + record_interval;
      }
    };
    const std::string range = fmt::format("{}-{}", wanted.first, wanted.end - 1);
    try {
      shortcut = source_.get({order_.url, order_.name, range, shortcut, take, tick});
    } catch (const fs::filesystem_error&) {
      // After a failed write or sync, a sync that succeeds vouches for nothing.
      throw;
    } catch (...) {
      file_.record(chunk, offset);
      throw;
    }
    file_.record(chunk, offset);
    if (offset == wanted.first) {
      reject_reply();
    }
    return shortcut;
  }

  void require_part(const reply_span& span, chunk_file::stretch wanted) {
    if (!span.is_part || span.first != wanted.first || span.last >= wanted.end ||
        span.is_of_another_version || span.is_of_unknown_version) {
      reject_reply();
    }
    const std::scoped_lock lock(mutex_);
    if (!has_ranges_.exchange(true)) {
      allowed_ = connections_;
      changed_.notify_all();
    }
  }

  /// One odd reply among good ones, as from a cache on the way, is no reason to start over.
  [[noreturn]] void reject_reply() const {
    if (!has_ranges_) {
      throw ranges_refused();
    }
    throw source_unavailable(
        fmt::format("the server of {} did not send the part of {} that was asked for; start again",
                    order_.model, order_.name));
  }

  connection_pool& source_;
  const download_order& order_;
  chunk_file& file_;
  std::atomic<std::uint64_t> bytes_done_;
  std::atomic<bool> has_ranges_ = false;
  std::size_t connections_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::size_t> pending_;
  std::size_t allowed_ = 1;
  std::size_t running_ = 0;
  std::string shortcut_;
  /// The last failure that another try may mend, and the first that none will.
  std::exception_ptr setback_;
  std::exception_ptr verdict_;
  /// Last, so that they end first.
  std::vector<std::jthread> threads_;
};

} // namespace

bool download_in_chunks(connection_pool& source, const download_order& order,
                        const fs::path& incomplete, const progress_listener& on_progress) {
  download_progress progress{download_progress::phase::downloading, order.model, order.name,
                             bytes_downloaded(incomplete, *order.size), *order.size};
  chunk_file file(incomplete, *order.size);
  const auto round = [&] { chunk_round(source, order, file).run(progress, on_progress); };
  try {
    order.is_patient ? with_retries(progress, on_progress, round) : round();
  } catch (const ranges_refused&) {
    fs::remove(chunks_beside(incomplete));
    return false;
  }
  file.finish();
  return true;
}

} // namespace troupe::transport

#include <fmt/core.h>

#include <chrono>
#include <memory>
#include <optional>

#include "transport/console/status_line.hpp"
#include "transport/download/progress.hpp"

namespace troupe::transport {
namespace {

using phase = download_progress::phase;
using clock = std::chrono::steady_clock;

std::string format_share(const download_progress& now) {
  const double share = static_cast<double>(now.bytes_done) /
                       static_cast<double>(std::max<std::uint64_t>(now.bytes_total, 1));
  return fmt::format("{}% of {}", static_cast<int>(100 * share),
                     format_download_size(static_cast<double>(now.bytes_total)));
}

class printer {
public:
  void show(const download_progress& now) {
    const std::string file = now.repository + "/" + now.file;
    const bool is_news = now.state != state_ || file != file_;
    state_ = now.state;
    file_ = file;
    if (is_news) {
      since_ = clock::now();
      bytes_at_start_ = now.bytes_done;
    }
    switch (now.state) {
      case phase::asking:
        // Most answers come at once, and a line drawn for them might be left standing.
        if (clock::now() - since_ > std::chrono::seconds(2)) {
          line_.announce("waiting for the server to describe " + file);
          since_ = clock::now() + std::chrono::seconds(10);
        }
        break;
      case phase::waiting:
        if (is_news) {
          line_.announce("waiting for another process that is downloading " + file);
        }
        line_.update(fmt::format("{}: {}", now.file, format_share(now)));
        break;
      case phase::downloading:
        line_.update(
            fmt::format("downloading {}: {}{}", now.file, format_share(now), format_pace(now)));
        break;
      case phase::retrying:
        line_.announce("retrying after this: " + now.cause);
        break;
      case phase::verifying:
        line_.update(fmt::format("verifying {}: {}", now.file, format_share(now)));
        break;
      case phase::unpacking:
        line_.update(fmt::format("unpacking {}: {}", now.file, format_share(now)));
        break;
      case phase::done:
        line_.announce(fmt::format("downloaded {} ({})", file,
                                   format_download_size(static_cast<double>(now.bytes_total))));
        break;
      case phase::falling_back:
        line_.announce(fmt::format("using the cached {}: {}", now.repository, now.cause));
        break;
    }
  }

private:
  [[nodiscard]] std::string format_pace(const download_progress& now) const {
    const std::chrono::duration<double> elapsed = clock::now() - since_;
    if (now.bytes_done <= bytes_at_start_) {
      return "";
    }
    const double per_second =
        static_cast<double>(now.bytes_done - bytes_at_start_) / elapsed.count();
    return fmt::format(", {:.1f} MB/s, {:.0f} s left", per_second / 1e6,
                       static_cast<double>(now.bytes_total - now.bytes_done) / per_second);
  }

  status_line line_;
  std::optional<phase> state_;
  std::string file_;
  clock::time_point since_;
  std::uint64_t bytes_at_start_ = 0;
};

} // namespace

std::string format_download_size(double bytes) {
  if (bytes >= 1e9) {
    return fmt::format("{:.2f} GB", bytes / 1e9);
  }
  return bytes >= 1e6 ? fmt::format("{:.1f} MB", bytes / 1e6)
                      : fmt::format("{:.1f} kB", bytes / 1e3);
}

progress_listener progress_printer() {
  return
      [shared = std::make_shared<printer>()](const download_progress& now) { shared->show(now); };
}

} // namespace troupe::transport

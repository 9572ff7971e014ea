#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/model_source.hpp"
#include "transport/curl/transfer.hpp"
#include "transport/curl/url.hpp"
#include "transport/download/connection_pool.hpp"
#include "transport/download/progress.hpp"
#include "transport/download/retries.hpp"
#include "transport/hub/blob_download.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/settings.hpp"

namespace troupe::transport {

struct commit_listing {
  std::string commit;
  /// Each is a contained path.
  std::vector<std::string> names;
};

/// Reads one repository's files over HTTP. The token goes only to the endpoint's own origin. All
/// calls throw `engine::model_error`.
class hub_client {
public:
  enum class patience {
    /// One quick try, for when the cache can stand in for the answer.
    brief,
    full,
  };

  hub_client(const hub_settings& settings, std::string repository, patience how_long,
             progress_listener on_progress);

  /// Absent if there is no such file.
  std::optional<remote_file> describe(const std::string& revision, const std::string& name);

  commit_listing list(const std::string& revision);

  /// Downloads files that it has described, on connections of their own.
  blob_supply supply();

private:
  std::optional<remote_file> try_describe(const std::string& revision, const std::string& name);
  [[nodiscard]] range_getter connect() const;
  std::string get_range(const range_request& request);
  std::string try_list(const std::string& revision);
  void try_patiently(const std::function<void()>& attempt);

  /// Sends the prepared request, and follows redirects until `is_enough` or they end. Returns
  /// the last URL asked.
  std::string follow(std::string url, const std::function<bool()>& is_enough);
  void send(const std::string& url);
  [[noreturn]] void reject_status(const std::string& revision) const;
  [[nodiscard]] std::string file_url(const std::string& revision, const std::string& name) const;

  const hub_settings& settings_;
  http_url endpoint_;
  std::string repository_;
  patience patience_;
  progress_listener on_progress_;
  /// Of the current request.
  download_progress progress_;
  bool has_been_answered_ = false;
  transfer http_;
  connection_pool downloads_{[this] { return connect(); }};
};

} // namespace troupe::transport

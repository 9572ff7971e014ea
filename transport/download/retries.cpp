#include "transport/download/retries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <thread>

namespace troupe::transport {
namespace {

using namespace std::chrono_literals;

/// In a row, and without a new byte.
constexpr int most_failures = 6;
constexpr auto first_pause = 250ms;
constexpr auto longest_pause = 60s;
constexpr std::chrono::seconds never = 24h;

bool is_certificate_failure(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
}

bool is_out_of_reach(CURLcode result) {
  return result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_RESOLVE_PROXY ||
         result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT;
}

} // namespace

void prepare_for_downloads(transfer& http, std::chrono::seconds silence_limit) {
  http.set(CURLOPT_CONNECTTIMEOUT, std::min(silence_limit, 15s).count());
  http.set(CURLOPT_LOW_SPEED_LIMIT, 1);
  http.set(CURLOPT_LOW_SPEED_TIME, silence_limit.count());
  http.set(CURLOPT_BUFFERSIZE, 256 * 1024);
  // Otherwise a lookup that timed out is still waited for.
  http.set(CURLOPT_QUICK_EXIT, 1);
}

void with_retries(const download_progress& progress, const progress_listener& on_progress,
                  const std::function<void()>& attempt) {
  std::uint64_t furthest = progress.bytes_done;
  int failures = 0;
  while (true) {
    try {
      attempt();
      return;
    } catch (const source_unavailable& error) {
      failures = progress.bytes_done > furthest ? 1 : failures + 1;
      furthest = std::max(furthest, progress.bytes_done);
      const auto pause = std::max<std::chrono::milliseconds>(error.retry_after(),
                                                             first_pause * (1 << (failures - 1)));
      if (failures == most_failures || pause > longest_pause) {
        throw;
      }
      download_progress notice = progress;
      notice.state = download_progress::phase::retrying;
      notice.cause = error.what();
      on_progress(notice);
      for (auto left = pause; left > 0ms; left -= first_pause) {
        std::this_thread::sleep_for(first_pause);
        on_progress(progress);
      }
    }
  }
}

void reject_connection(const transfer& http, CURLcode result, bool has_been_answered,
                       std::string_view subject, std::string_view advice) {
  const bool is_untrusted = is_certificate_failure(result);
  // A machine with no network should hear so at once.
  const bool is_lasting = is_untrusted || (!has_been_answered && is_out_of_reach(result));
  throw source_unavailable(
      fmt::format(
          "cannot fetch {}: {}; {}", subject, http.describe(result),
          is_untrusted ? "set SSL_CERT_FILE to a file with its authority's certificate" : advice),
      is_lasting ? never : 0s);
}

void reject_if_passing(const transfer& http, const std::string& message) {
  if (const int status = http.status(); status == 408 || status == 429 || status >= 500) {
    const auto wait = leading_number(http.header("Retry-After")).value_or(0);
    throw source_unavailable(message + "; try again later",
                             std::chrono::seconds(std::min<std::uint64_t>(wait, never.count())));
  }
}

std::optional<std::uint64_t> leading_number(const std::optional<std::string>& header,
                                            std::string_view prefix) {
  std::uint64_t number = 0;
  if (!header || !header->starts_with(prefix) ||
      std::from_chars(header->data() + prefix.size(), header->data() + header->size(), number).ec !=
          std::errc()) {
    return std::nullopt;
  }
  return number;
}

} // namespace troupe::transport

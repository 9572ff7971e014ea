#include "transport/hub/hub_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <thread>
#include <utility>

#include "transport/console/status_line.hpp"

namespace troupe::transport {
namespace {

using namespace std::chrono_literals;
using engine::model_error;
using phase = download_progress::phase;

constexpr int most_redirects = 10;
/// In a row, and without a new byte.
constexpr int most_failures = 6;
constexpr auto first_pause = 250ms;
constexpr auto longest_pause = 60s;
constexpr std::chrono::seconds never = 24h;
constexpr auto brief_limit = 2s;

http_url parse_endpoint(const std::string& endpoint) {
  const auto url = parse_http_url(endpoint);
  if (!url) {
    throw model_error(fmt::format(
        "HF_ENDPOINT is '{}', but must be a URL like https://huggingface.co", endpoint));
  }
  return *url;
}

std::optional<std::uint64_t> leading_number(const std::optional<std::string>& header,
                                            std::string_view prefix = "") {
  std::uint64_t number = 0;
  if (!header || !header->starts_with(prefix) ||
      std::from_chars(header->data() + prefix.size(), header->data() + header->size(), number).ec !=
          std::errc()) {
    return std::nullopt;
  }
  return number;
}

std::string hash_of_etag(std::string etag) {
  if (etag.starts_with("W/")) {
    etag.erase(0, 2);
  }
  std::erase(etag, '"');
  return etag;
}

/// What the replies along a chain of redirects say of a file. The first word counts, because the
/// hub's own is a hash of the content and a CDN's need not be.
struct file_headers {
  std::optional<std::string> commit;
  std::optional<std::string> etag;
  std::optional<std::uint64_t> size;

  void read(const transfer& reply) {
    commit = commit ? commit : reply.header("X-Repo-Commit");
    etag = etag ? etag : reply.header("X-Linked-ETag");
    size = size ? size : leading_number(reply.header("X-Linked-Size"));
    if (reply.status() == 200) {
      etag = etag ? etag : reply.header("ETag");
      size = size ? size : leading_number(reply.header("Content-Length"));
    }
  }

  [[nodiscard]] bool is_complete() const { return commit && etag && size; }
};

bool is_certificate_failure(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
}

bool is_out_of_reach(CURLcode result) {
  return result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_RESOLVE_PROXY ||
         result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT;
}

} // namespace

hub_client::hub_client(const hub_settings& settings, std::string repository, patience how_long,
                       progress_listener on_progress)
    : settings_(settings),
      endpoint_(parse_endpoint(settings.endpoint)),
      patience_(how_long),
      on_progress_(std::move(on_progress)),
      progress_{.repository = std::move(repository)} {
  const auto limit = how_long == patience::brief ? brief_limit : settings.silence_limit;
  http_.set(CURLOPT_CONNECTTIMEOUT, std::min(limit, 15s).count());
  http_.set(CURLOPT_LOW_SPEED_LIMIT, 1);
  http_.set(CURLOPT_LOW_SPEED_TIME, limit.count());
  http_.set(CURLOPT_BUFFERSIZE, 256 * 1024);
  // Otherwise a lookup that timed out is still waited for.
  http_.set(CURLOPT_QUICK_EXIT, 1);
  http_.on_tick([this] { on_progress_(progress_); });
}

std::optional<remote_file> hub_client::describe(const std::string& revision,
                                                const std::string& name) {
  progress_ = {.state = phase::asking, .repository = progress_.repository, .file = name};
  std::optional<remote_file> found;
  with_retries([&] { found = try_describe(revision, name); });
  return found;
}

void hub_client::download(const remote_file& file, std::uint64_t offset, const byte_sink& sink) {
  progress_ = {phase::downloading, progress_.repository, file.name, offset, file.size};
  with_retries([&] { try_download(file, sink); });
}

void hub_client::report(phase state, const remote_file& file, std::uint64_t bytes_done) const {
  on_progress_({state, progress_.repository, file.name, bytes_done, file.size});
}

std::optional<remote_file> hub_client::try_describe(const std::string& revision,
                                                    const std::string& name) {
  http_.set(CURLOPT_NOBODY, 1);
  curl_easy_setopt(http_.handle(), CURLOPT_RANGE, nullptr);
  http_.on_body(nullptr);
  file_headers headers;
  follow(file_url(revision, name), [&] {
    headers.read(http_);
    return headers.is_complete();
  });
  // Some mirrors give no code.
  if (http_.status() == 404 &&
      http_.header("X-Error-Code").value_or("EntryNotFound") == "EntryNotFound") {
    return std::nullopt;
  }
  if (http_.status() >= 400) {
    reject_status(revision);
  }
  remote_file file{name, headers.commit.value_or(""), hash_of_etag(headers.etag.value_or("")),
                   headers.size.value_or(0)};
  if (!headers.size || !is_commit(file.commit) || !is_blob_hash(file.hash) ||
      (is_commit(revision) && file.commit != revision)) {
    throw model_error(
        fmt::format("{} gave no valid commit, hash and size for {} of {}; check that HF_ENDPOINT "
                    "and any proxy lead to a Hugging Face hub",
                    endpoint_.host, name, progress_.repository));
  }
  return file;
}

void hub_client::try_download(const remote_file& file, const byte_sink& sink) {
  std::uint64_t& offset = progress_.bytes_done;
  if (offset == file.size) {
    return;
  }
  http_.set(CURLOPT_HTTPGET, 1);
  const std::string range = fmt::format("{}-", offset);
  curl_easy_setopt(http_.handle(), CURLOPT_RANGE, offset == 0 ? nullptr : range.c_str());
  bool has_begun = false;
  http_.on_body([&](std::string_view bytes) {
    if (http_.status() >= 300) {
      return true;
    }
    if (!std::exchange(has_begun, true)) {
      const auto start = leading_number(http_.header("Content-Range"), "bytes ");
      offset = http_.status() == 206 ? std::min(start.value_or(0), offset) : 0;
    }
    if (bytes.size() > file.size - offset) {
      throw model_error(fmt::format("{} sent more than the {} bytes it announced for {} of {}",
                                    endpoint_.host, file.size, file.name, progress_.repository));
    }
    sink(offset, bytes);
    offset += bytes.size();
    return true;
  });
  // Each try starts at the hub, since the signed URL that it redirects to expires.
  follow(file_url(file.commit, file.name), [] { return false; });
  if (http_.status() >= 300) {
    reject_status(file.commit);
  }
  if (offset < file.size) {
    throw hub_unavailable(
        fmt::format("{} sent only {} of the {} bytes of {} of {}; start again to resume",
                    endpoint_.host, offset, file.size, file.name, progress_.repository));
  }
}

void hub_client::with_retries(const std::function<void()>& attempt) {
  std::uint64_t furthest = progress_.bytes_done;
  int failures = 0;
  while (true) {
    try {
      attempt();
      return;
    } catch (const hub_unavailable& error) {
      failures = progress_.bytes_done > furthest ? 1 : failures + 1;
      furthest = std::max(furthest, progress_.bytes_done);
      const auto pause = std::max<std::chrono::milliseconds>(error.retry_after(),
                                                             first_pause * (1 << (failures - 1)));
      if (patience_ == patience::brief || failures == most_failures || pause > longest_pause) {
        throw;
      }
      download_progress notice = progress_;
      notice.state = phase::retrying;
      notice.cause = error.what();
      on_progress_(notice);
      for (auto left = pause; left > 0ms; left -= first_pause) {
        std::this_thread::sleep_for(first_pause);
        on_progress_(progress_);
      }
    }
  }
}

void hub_client::follow(std::string url, const std::function<bool()>& is_enough) {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    send(url);
    const auto next = http_.redirect_url();
    if (is_enough() || !next) {
      return;
    }
    url = *next;
  }
  throw model_error(fmt::format("{} redirected {} of {} more than {} times", endpoint_.host,
                                progress_.file, progress_.repository, most_redirects));
}

void hub_client::send(const std::string& url) {
  const auto target = parse_http_url(url);
  if (!target) {
    throw model_error(fmt::format("{} redirected to '{}', which is not an HTTP URL", endpoint_.host,
                                  printable(url, 80)));
  }
  // Sizes and ranges must be those of the file itself.
  std::vector<std::string> headers = {"Accept-Encoding: identity"};
  if (!settings_.token.empty() && target->has_origin_of(endpoint_)) {
    headers.push_back("Authorization: Bearer " + settings_.token);
  }
  http_.set_headers(headers);
  http_.set_url(url);
  const CURLcode result = http_.perform();
  if (result != CURLE_OK) {
    const bool is_untrusted = is_certificate_failure(result);
    // A machine with no network should hear so at once.
    const bool is_lasting = is_untrusted || (!has_been_answered_ && is_out_of_reach(result));
    throw hub_unavailable(
        fmt::format("cannot fetch {} from {}: {}; {}", progress_.repository, target->host,
                    http_.describe(result),
                    is_untrusted ? "set SSL_CERT_FILE to a file with its authority's certificate"
                                 : "check the network, HF_ENDPOINT and proxy settings"),
        is_lasting ? never : 0s);
  }
  has_been_answered_ = true;
}

void hub_client::reject_status(const std::string& revision) const {
  const int status = http_.status();
  const std::string& repository = progress_.repository;
  const std::string code = http_.header("X-Error-Code").value_or("");
  if (code == "GatedRepo") {
    throw model_error(
        fmt::format("{} is gated: ask for access on its page at {}, and set HF_TOKEN to a token of "
                    "that account{}",
                    repository, endpoint_.host,
                    settings_.token.empty() ? "" : " (the present token has no access)"));
  }
  if (code == "RevisionNotFound") {
    throw model_error(
        fmt::format("{0} has no revision '{1}'; name a branch, tag or commit, as in {0}@main",
                    repository, revision));
  }
  // The hub answers strangers with 401 both for a private repository and for none.
  if (code == "RepoNotFound" || (status == 401 && settings_.token.empty())) {
    throw model_error(
        fmt::format("{}{} is neither a folder here nor a model on {}; check the spelling, or set "
                    "HF_TOKEN if it is private",
                    repository, revision == "main" ? "" : "@" + revision, endpoint_.host));
  }
  const auto detail = http_.header("X-Error-Message");
  const std::string message =
      fmt::format("{} answered HTTP {} for {} of {}{}", endpoint_.host, status, progress_.file,
                  repository, detail ? ": " + printable(*detail) : "");
  if (status == 408 || status == 429 || status >= 500) {
    const auto wait = leading_number(http_.header("Retry-After")).value_or(0);
    throw hub_unavailable(message + "; try again later",
                          std::chrono::seconds(std::min<std::uint64_t>(wait, never.count())));
  }
  throw model_error(message +
                    "; check the name, and that HF_TOKEN is valid and gives access to it");
}

std::string hub_client::file_url(const std::string& revision, const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, progress_.repository,
                     url_encode(revision), url_encode(name, "/"));
}

} // namespace troupe::transport

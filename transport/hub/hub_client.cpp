#include "transport/hub/hub_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "transport/console/status_line.hpp"
#include "transport/download/download_file.hpp"
#include "transport/download/side_by_side.hpp"

namespace troupe::transport {
namespace {

using namespace std::chrono_literals;
using engine::model_error;
using phase = download_progress::phase;

constexpr int most_redirects = 10;
constexpr auto brief_limit = 2s;

http_url parse_endpoint(const std::string& endpoint) {
  const auto url = parse_http_url(endpoint);
  if (!url) {
    throw model_error(fmt::format(
        "HF_ENDPOINT is '{}', but must be a URL like https://huggingface.co", endpoint));
  }
  return *url;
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

std::optional<commit_listing> listing_in(const std::string& body) {
  try {
    const auto reply = nlohmann::json::parse(body);
    commit_listing listing{.commit = reply.at("sha")};
    for (const auto& file : reply.at("siblings")) {
      if (std::string name = file.at("rfilename"); is_contained_path(name)) {
        listing.names.push_back(std::move(name));
      }
    }
    return is_commit(listing.commit) ? std::optional(std::move(listing)) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

} // namespace

hub_client::hub_client(const hub_settings& settings, std::string repository, patience how_long,
                       progress_listener on_progress)
    : settings_(settings),
      endpoint_(parse_endpoint(settings.endpoint)),
      repository_(std::move(repository)),
      patience_(how_long),
      on_progress_(std::move(on_progress)),
      progress_{.repository = repository_} {
  const auto limit = how_long == patience::brief ? brief_limit : settings.silence_limit;
  prepare_for_downloads(http_, limit);
  http_.on_tick([this] { on_progress_(progress_); });
}

std::optional<remote_file> hub_client::describe(const std::string& revision,
                                                const std::string& name) {
  progress_ = {.state = phase::asking, .repository = repository_, .file = name};
  std::optional<remote_file> found;
  try_patiently([&] { found = try_describe(revision, name); });
  return found;
}

commit_listing hub_client::list(const std::string& revision) {
  progress_ = {.state = phase::asking, .repository = repository_, .file = "the listing"};
  std::string body;
  try_patiently([&] { body = try_list(revision); });
  if (std::optional<commit_listing> listing = listing_in(body)) {
    return std::move(*listing);
  }
  throw model_error(
      fmt::format("{} gave no valid listing of {}; check that HF_ENDPOINT and any proxy lead to a "
                  "Hugging Face hub",
                  endpoint_.host, repository_));
}

blob_supply hub_client::supply() {
  const auto download = [this](const remote_file& file, const std::filesystem::path& partial,
                               const progress_listener& listener) {
    // The commit in the URL pins the version, and the hash is checked in the end.
    const download_order order{.url = file_url(file.commit, file.name),
                               .model = repository_,
                               .name = file.name,
                               .size = file.size,
                               .is_patient = patience_ == patience::full};
    download_file(downloads_, order, partial, listener);
  };
  return {repository_, download, files_at_once};
}

std::optional<remote_file> hub_client::try_describe(const std::string& revision,
                                                    const std::string& name) {
  http_.set(CURLOPT_NOBODY, 1);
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
                    endpoint_.host, name, repository_));
  }
  return file;
}

range_getter hub_client::connect() const {
  const auto client = std::make_shared<hub_client>(settings_, repository_, patience_, nullptr);
  client->has_been_answered_ = has_been_answered_;
  return [client](const range_request& request) { return client->get_range(request); };
}

std::string hub_client::get_range(const range_request& request) {
  progress_.file = request.name;
  curl_easy_setopt(http_.handle(), CURLOPT_RANGE,
                   request.range.empty() ? nullptr : request.range.c_str());
  http_.on_tick(request.on_tick);
  http_.on_body([&](std::string_view bytes) {
    if (http_.status() < 300) {
      request.on_body(http_, bytes);
    }
    return true;
  });
  const auto to_the_end = [] { return false; };
  std::string reached = request.shortcut.empty() ? "" : follow(request.shortcut, to_the_end);
  if (reached.empty() || http_.status() >= 300) {
    reached = follow(request.url, to_the_end);
  }
  if (http_.status() >= 300) {
    const std::string rest = request.url.substr(file_url("", "").size() - 1);
    reject_status(rest.substr(0, rest.find('/')));
  }
  return reached == request.url ? "" : reached;
}

std::string hub_client::try_list(const std::string& revision) {
  constexpr std::size_t largest_listing = 64U << 20U;
  http_.set(CURLOPT_HTTPGET, 1);
  std::string body;
  http_.on_body([&](std::string_view bytes) {
    body += http_.status() == 200 ? bytes : "";
    return body.size() <= largest_listing;
  });
  follow(fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, repository_,
                     url_encode(revision)),
         [] { return false; });
  if (http_.status() != 200) {
    reject_status(revision);
  }
  return body;
}

void hub_client::try_patiently(const std::function<void()>& attempt) {
  if (patience_ == patience::brief) {
    attempt();
  } else {
    with_retries(progress_, on_progress_, attempt);
  }
}

std::string hub_client::follow(std::string url, const std::function<bool()>& is_enough) {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    send(url);
    const auto next = http_.redirect_url();
    if (is_enough() || !next) {
      return url;
    }
    url = *next;
  }
  throw model_error(fmt::format("{} redirected {} of {} more than {} times", endpoint_.host,
                                progress_.file, repository_, most_redirects));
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
    reject_connection(http_, result, has_been_answered_,
                      fmt::format("{} from {}", repository_, target->host),
                      "check the network, HF_ENDPOINT and proxy settings");
  }
  has_been_answered_ = true;
}

void hub_client::reject_status(const std::string& revision) const {
  const int status = http_.status();
  const std::string code = http_.header("X-Error-Code").value_or("");
  if (code == "GatedRepo") {
    throw model_error(
        fmt::format("{} is gated: ask for access on its page at {}, and set HF_TOKEN to a token of "
                    "that account{}",
                    repository_, endpoint_.host,
                    settings_.token.empty() ? "" : " (the present token has no access)"));
  }
  if (code == "RevisionNotFound") {
    throw model_error(
        fmt::format("{0} has no revision '{1}'; name a branch, tag or commit, as in {0}@main",
                    repository_, revision));
  }
  // The hub answers strangers with 401 both for a private repository and for none.
  if (code == "RepoNotFound" || (status == 401 && settings_.token.empty())) {
    throw model_error(
        fmt::format("{}{} is neither a folder here nor a model on {}; check the spelling, or set "
                    "HF_TOKEN if it is private",
                    repository_, revision == "main" ? "" : "@" + revision, endpoint_.host));
  }
  const auto detail = http_.header("X-Error-Message");
  const std::string message =
      fmt::format("{} answered HTTP {} for {} of {}{}", endpoint_.host, status, progress_.file,
                  repository_, detail ? ": " + printable(*detail) : "");
  reject_if_passing(http_, message);
  throw model_error(message +
                    "; check the name, and that HF_TOKEN is valid and gives access to it");
}

std::string hub_client::file_url(const std::string& revision, const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_, url_encode(revision),
                     url_encode(name, "/"));
}

} // namespace troupe::transport

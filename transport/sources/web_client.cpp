#include "transport/sources/web_client.hpp"

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "transport/download/download_file.hpp"

namespace troupe::transport {
namespace {

using engine::model_error;
using phase = download_progress::phase;

constexpr std::chrono::seconds silence_limit{30};
constexpr int most_redirects = 10;
constexpr std::size_t largest_reply = 64U << 20U;
constexpr std::size_t largest_refusal = 16U << 10U;
constexpr int range_past_the_end = 416;

} // namespace

web_client::web_client(settings wanted, progress_listener on_progress)
    : settings_(std::move(wanted)), on_progress_(std::move(on_progress)) {
  prepare_for_downloads(http_, silence_limit);
  http_.on_tick([this] { on_progress_(progress_); });
}

web_reply web_client::get(const std::string& url, const std::string& name) {
  progress_ = {phase::asking, label(), name};
  with_retries(progress_, on_progress_, [&] {
    follow(url, url, "", [&](std::string_view bytes) {
      reply_.body += bytes;
      if (reply_.body.size() > largest_reply) {
        throw model_error(fmt::format("{} of {} is longer than {} MiB; {}", name, label(),
                                      largest_reply >> 20U, settings_.advice));
      }
      return true;
    });
  });
  return reply_;
}

std::optional<web_file> web_client::describe(const std::string& url, const std::string& name) {
  progress_ = {phase::asking, label(), name};
  // A signed URL is good for GET alone.
  with_retries(progress_, on_progress_,
               [&] { follow(url, url, "0-0", [](std::string_view) { return false; }); });
  web_file file{.url = url, .validator = validator_of(http_)};
  if (reply_.status == 200) {
    file.size = leading_number(header("Content-Length"));
  } else if (reply_.status == 206) {
    file.size = leading_number(header("Content-Range"), "bytes 0-0/");
  } else if (reply_.status == range_past_the_end) {
    file = {.url = url, .size = 0, .origin = "empty"};
  } else {
    return std::nullopt;
  }
  return file;
}

void web_client::download(const web_file& file, const std::string& name,
                          const std::filesystem::path& partial, const progress_listener& listener) {
  download_file(downloads_,
                {file.url, label(), name, file.size, file.validator, file.is_identified()}, partial,
                listener);
}

range_getter web_client::connect() const {
  const auto client = std::make_shared<web_client>(settings_, nullptr);
  client->has_been_answered_ = has_been_answered_;
  return [client](const range_request& request) { return client->get_range(request); };
}

std::string web_client::get_range(const range_request& request) {
  progress_.file = request.name;
  http_.on_tick(request.on_tick);
  const auto read_from = [&](const std::string& url) {
    return follow(request.url, url, request.range, [&](std::string_view bytes) {
      request.on_body(http_, bytes);
      return true;
    });
  };
  std::string reached = request.shortcut.empty() ? "" : read_from(request.shortcut);
  if (reached.empty() || reply_.status >= 300) {
    reached = read_from(request.url);
  }
  if (reply_.status >= 300) {
    reject();
  }
  return reached == request.url ? "" : reached;
}

void web_client::reject() const {
  const std::string words = settings_.explain
                                ? settings_.explain(reply_)
                                : "check the address, and that any signature has not expired";
  throw model_error(fmt::format("{}: the server answered HTTP {} for {}; {}", label(),
                                reply_.status, progress_.file, words));
}

std::string web_client::follow(const std::string& first_url, std::string url,
                               const std::string& range, const transfer::body_handler& on_body) {
  curl_easy_setopt(http_.handle(), CURLOPT_RANGE, range.empty() ? nullptr : range.c_str());
  http_.on_body([&](std::string_view bytes) {
    if (http_.status() < 300) {
      has_had_enough_ = !on_body(bytes);
    } else {
      reply_.body += bytes;
      has_had_enough_ = reply_.body.size() > largest_refusal;
    }
    return !has_had_enough_;
  });
  const auto first = parse_http_url(first_url);
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    const auto target = parse_http_url(url);
    if (!target) {
      throw model_error(fmt::format("{} leads to no valid HTTP URL; {}", label(),
                                    redirects == 0 ? "check its spelling" : settings_.advice));
    }
    // A model is code, so what was asked for over TLS must come that way.
    if (first->scheme == "https" && target->scheme != "https") {
      throw model_error(
          fmt::format("{} redirects to plain HTTP at {}; give an address that stays "
                      "on HTTPS",
                      label(), target->host));
    }
    send(url, *target, target->has_origin_of(*first));
    const auto next = http_.redirect_url();
    if (!next) {
      reject_if_passing(http_, fmt::format("{} answered HTTP {} for {} of {}", target->host,
                                           reply_.status, progress_.file, label()));
      return url;
    }
    url = *next;
  }
  throw model_error(fmt::format("{} of {} is redirected more than {} times", progress_.file,
                                label(), most_redirects));
}

void web_client::send(const std::string& url, const http_url& target, bool is_trusted) {
  reply_ = {};
  has_had_enough_ = false;
  for (const CURLoption secret : {CURLOPT_USERNAME, CURLOPT_PASSWORD, CURLOPT_AWS_SIGV4}) {
    curl_easy_setopt(http_.handle(), secret, nullptr);
  }
  http_.set(CURLOPT_HTTPAUTH, CURLAUTH_BASIC);
  std::vector<std::string> headers;
  if (is_trusted && settings_.authorize) {
    headers = settings_.authorize(http_);
  }
  // Sizes and ranges must be those of the file itself.
  headers.emplace_back("Accept-Encoding: identity");
  http_.set_headers(headers);
  http_.set_url(url);
  if (const CURLcode result = http_.perform(); result != CURLE_OK && !has_had_enough_) {
    reject_connection(http_, result, has_been_answered_,
                      fmt::format("{} from {}", label(), target.host), settings_.advice);
  }
  has_been_answered_ = true;
  reply_.status = http_.status();
}

} // namespace troupe::transport

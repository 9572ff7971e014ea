#include "transport/sources/web_client.hpp"

#include <fmt/core.h>

#include <utility>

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
    follow(url, "", [&](std::string_view bytes) {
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
               [&] { follow(url, "0-0", [](std::string_view) { return false; }); });
  web_file file{.url = url, .validator = validator()};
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

void web_client::download(const web_file& file, const std::string& name, const blob_file& output) {
  progress_ = {phase::downloading, label(), name, output.size(), file.size.value_or(0)};
  with_retries(progress_, on_progress_, [&] { try_download(file, output); });
}

void web_client::try_download(const web_file& file, const blob_file& output) {
  std::uint64_t& offset = progress_.bytes_done;
  if (!file.is_identified() || offset > file.size.value_or(0)) {
    offset = 0;
  }
  bool has_begun = false;
  const auto take = [&](std::string_view bytes) {
    if (!std::exchange(has_begun, true)) {
      if (!file.validator.empty() && !validator().empty() && validator() != file.validator) {
        throw model_error(fmt::format("{} of {} changed while it was being fetched; start again",
                                      progress_.file, label()));
      }
      const auto start = leading_number(header("Content-Range"), "bytes ");
      if (http_.status() == 206 && start != offset) {
        throw model_error(fmt::format("the server of {} sent a part of {} that was not asked for",
                                      label(), progress_.file));
      }
      offset = http_.status() == 206 ? offset : 0;
    }
    if (file.size && bytes.size() > *file.size - offset) {
      throw model_error(fmt::format("{} of {} is longer than the {} bytes announced; start again",
                                    progress_.file, label(), *file.size));
    }
    output.write(offset, bytes);
    offset += bytes.size();
    return true;
  };
  if (offset != file.size) {
    follow(file.url, offset == 0 ? "" : fmt::format("{}-", offset), take);
    if (reply_.status >= 300) {
      reject();
    }
  }
  if (offset < file.size) {
    throw source_unavailable(
        fmt::format("only {} of the {} bytes of {} of {} have come; start again to resume", offset,
                    *file.size, progress_.file, label()));
  }
  output.cut_to(offset);
}

void web_client::report(phase state, const std::string& name, std::uint64_t bytes_done,
                        std::uint64_t bytes_total) const {
  on_progress_({state, label(), name, bytes_done, bytes_total});
}

void web_client::reject() const {
  const std::string words = settings_.explain
                                ? settings_.explain(reply_)
                                : "check the address, and that any signature has not expired";
  throw model_error(fmt::format("{}: the server answered HTTP {} for {}; {}", label(),
                                reply_.status, progress_.file, words));
}

void web_client::follow(std::string url, const std::string& range,
                        const transfer::body_handler& on_body) {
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
  const auto first = parse_http_url(url);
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
      return;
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

std::string web_client::validator() const {
  return header("ETag").value_or(header("Last-Modified").value_or(""));
}

} // namespace troupe::transport

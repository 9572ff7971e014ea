#include "transport/pictures/picture_fetcher.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "config/stage_keys.hpp"
#include "engine/types/picture.hpp"
#include "transport/curl/transfer_loop.hpp"
#include "transport/curl/url.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport {
namespace {

using engine::request_fault;

constexpr std::chrono::seconds picture_fetch_time{20};
constexpr int most_picture_redirects = 5;
constexpr std::size_t most_downloads = 256;
constexpr std::size_t most_arriving_bytes = std::size_t{256} << 20U;

engine::request_error too_many_downloads() {
  return {request_fault::overloaded, "",
          "has to wait, since too many pictures are being fetched; try again shortly"};
}

} // namespace

class picture_fetcher::download {
public:
  /// `all_bytes` counts those of all downloads.
  download(order wanted, transfer_loop& loop, std::size_t& all_bytes)
      : order_(std::move(wanted)),
        loop_(loop),
        all_bytes_(all_bytes),
        on_stop_(order_.stop, [&loop] { loop.wake(); }) {}
  download(const download&) = delete;
  download& operator=(const download&) = delete;
  ~download() { take_body(); }

  [[nodiscard]] bool is(const transfer* request) const { return request == request_.get(); }
  [[nodiscard]] bool is_over() const { return !order_.done || order_.stop.stop_requested(); }

  void start() { ask(order_.url); }

  void end(CURLcode result) {
    const std::optional<std::string> next = request_->redirect_url();
    if (refusal_) {
      finish(*refusal_);
    } else if (result == CURLE_OPERATION_TIMEDOUT) {
      refuse(fmt::format("has not arrived within {} s", picture_fetch_time.count()));
    } else if (result != CURLE_OK) {
      refuse(fmt::format("cannot be fetched: {}", curl_easy_strerror(result)));
    } else if (next && ++redirects_ > most_picture_redirects) {
      refuse(fmt::format("is redirected over {} times", most_picture_redirects));
    } else if (next) {
      take_body();
      ask(*next);
    } else if (request_->status() != 200) {
      refuse(fmt::format("cannot be fetched: its host answers with {}", request_->status()));
    } else {
      finish(take_body());
    }
  }

private:
  void ask(const std::string& address) {
    // libcurl would read a URL only up to a zero byte.
    const auto url =
        address.find('\0') == std::string::npos ? parse_http_url(address) : std::nullopt;
    const char* verb = redirects_ > 0 ? "is redirected to" : "is at";
    if (!url) {
      refuse(fmt::format("{} an address that is not a URL of HTTP", verb));
      return;
    }
    if (!config::lists_host(order_.hosts, url->host, url->port)) {
      refuse(
          fmt::format("{} '{}:{}', which the endpoint's media.hosts does not list; send "
                      "it as a data URL",
                      verb, json::excerpt(url->host), url->port));
      return;
    }
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - transfer_loop::clock::now());
    request_ = std::make_unique<transfer>();
    request_->set_url(address);
    request_->set(CURLOPT_TIMEOUT_MS, std::max<std::int64_t>(left.count(), 1));
    request_->on_body([this](std::string_view piece) { return take(piece); });
    loop_.start(*request_);
  }

  bool take(std::string_view piece) {
    if (body_.size() + piece.size() > engine::max_picture_bytes) {
      refusal_.emplace(
          request_fault::invalid, "",
          fmt::format("has over {} bytes, which is the limit", engine::max_picture_bytes));
    } else if (all_bytes_ + piece.size() > most_arriving_bytes) {
      refusal_ = too_many_downloads();
    } else {
      body_ += piece;
      all_bytes_ += piece.size();
    }
    return !refusal_;
  }

  std::string take_body() {
    all_bytes_ -= body_.size();
    return std::exchange(body_, {});
  }

  void refuse(const std::string& problem) {
    finish(engine::request_error(request_fault::invalid, "", problem));
  }

  void finish(outcome result) { std::exchange(order_.done, nullptr)(std::move(result)); }

  order order_;
  transfer_loop& loop_;
  std::size_t& all_bytes_;
  std::stop_callback<std::function<void()>> on_stop_;
  transfer_loop::clock::time_point deadline_ = transfer_loop::clock::now() + picture_fetch_time;
  int redirects_ = 0;
  std::string body_;
  std::optional<engine::request_error> refusal_;
  std::unique_ptr<transfer> request_;
};

picture_fetcher::picture_fetcher() = default;

picture_fetcher::~picture_fetcher() {
  stop();
}

void picture_fetcher::fetch(order wanted) {
  const std::scoped_lock lock(mutex_);
  if (is_stopped_) {
    return;
  }
  if (!thread_.joinable()) {
    loop_ = std::make_unique<transfer_loop>();
    thread_ = std::thread(&picture_fetcher::run, this);
  }
  arrived_.push_back(std::move(wanted));
  loop_->wake();
}

void picture_fetcher::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  lock.unlock();
  if (thread_.joinable()) {
    loop_->wake();
    thread_.join();
  }
}

void picture_fetcher::run() {
  std::size_t all_bytes = 0;
  std::list<download> running;
  for (std::unique_lock lock(mutex_); !is_stopped_; lock.lock()) {
    std::vector<order> orders = std::exchange(arrived_, {});
    lock.unlock();
    for (order& each : orders) {
      if (running.size() < most_downloads) {
        running.emplace_back(std::move(each), *loop_, all_bytes).start();
      } else {
        each.done(too_many_downloads());
      }
      std::erase_if(running, std::mem_fn(&download::is_over));
    }
    orders.clear();
    for (const transfer_loop::ending& ending :
         loop_->run_once(transfer_loop::clock::now() + std::chrono::hours(1))) {
      std::ranges::find_if(running, [&](const download& each) {
        return each.is(ending.request);
      })->end(ending.result);
    }
    std::erase_if(running, std::mem_fn(&download::is_over));
  }
}

} // namespace troupe::transport

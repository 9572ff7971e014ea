#include "tools/bench/load_driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <unordered_map>
#include <utility>

#include "transport/curl/transfer.hpp"
#include "transport/curl/transfer_loop.hpp"
#include "transport/curl/url.hpp"

namespace troupe::tools {
namespace {

using clock = transport::transfer_loop::clock;

constexpr seconds progress_interval{0.25};

struct running_request {
  std::size_t index = 0;
  seconds sent{};
  std::string body;
  reply_reader reader;
  transport::transfer http;
};

class load_run {
public:
  load_run(const target_options& target, const run_plan& plan) : target_(target), plan_(plan) {
    // Waiting for "100 Continue" would add a round trip to a long prompt's time to first token.
    headers_ = {"Content-Type: application/json", "Accept: text/event-stream", "Expect:"};
    if (!target.api_key.empty()) {
      headers_.push_back("Authorization: Bearer " + target.api_key);
    }
  }

  std::vector<request_outcome> run() && {
    seconds next_report = progress_interval;
    while (outcomes_.size() < plan_.workload.requests.size()) {
      // One send a turn, so that a burst of arrivals does not hold up the clocking of tokens.
      if (next_arrival().value_or(seconds::max()) <= elapsed()) {
        send(next_index_++);
      }
      const seconds wake = std::min(next_report, next_arrival().value_or(next_report));
      for (const auto& ending : loop_.run_once(start_ + std::chrono::ceil<clock::duration>(wake))) {
        record(ending);
      }
      if (elapsed() >= next_report) {
        if (!plan_.on_progress(progress())) {
          break;
        }
        next_report = elapsed() + progress_interval;
      }
    }
    return std::move(outcomes_);
  }

private:
  [[nodiscard]] seconds elapsed() const { return clock::now() - start_; }

  /// Absent while no request may be sent.
  [[nodiscard]] std::optional<seconds> next_arrival() const {
    const bool is_full = plan_.concurrency && running_.size() >= *plan_.concurrency;
    if (is_full || next_index_ == plan_.workload.requests.size()) {
      return std::nullopt;
    }
    return plan_.workload.requests[next_index_].arrival;
  }

  void send(std::size_t index) {
    auto owner = std::make_unique<running_request>();
    running_request& request = *owner;
    request.index = index;
    request.body = plan_.body_of(index);
    auto& http = request.http;
    http.set_url(target_.url);
    // A connection for each stream, as separate clients would have.
    http.set(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    http.set(CURLOPT_TIMEOUT_MS, std::llround(std::ceil(target_.timeout.count() * 1000)));
    if (is_local_) {
      http.set(CURLOPT_NOPROXY, "*");
    }
    http.set_headers(headers_);
    curl_easy_setopt(http.handle(), CURLOPT_POSTFIELDS, request.body.c_str());
    http.on_body([this, &request](std::string_view bytes) {
      return request.reader.feed(request.http.status(), bytes, elapsed() - request.sent);
    });
    request.sent = elapsed();
    loop_.start(http);
    running_.emplace(&http, std::move(owner));
  }

  void record(const transport::transfer_loop::ending& ending) {
    const auto entry = running_.extract(ending.request);
    running_request& request = *entry.mapped();
    std::optional<std::string> failure;
    if (ending.result == CURLE_OPERATION_TIMEDOUT) {
      failure =
          fmt::format("no whole answer within the --timeout of {} s", target_.timeout.count());
    } else if (ending.result != CURLE_OK) {
      failure = request.http.describe(ending.result);
    }
    reply answer = std::move(request.reader).finish(request.http.status(), failure);
    failed_ += answer.failure ? 1 : 0;
    ended_text_events_ += answer.text_times.size();
    outcomes_.push_back({request.index, request.sent, elapsed(), std::move(answer)});
  }

  [[nodiscard]] run_progress progress() const {
    run_progress now{elapsed(), running_.size(), outcomes_.size(), failed_, ended_text_events_};
    for (const auto& [http, request] : running_) {
      now.text_events += request->reader.so_far().text_times.size();
    }
    return now;
  }

  const target_options& target_;
  const run_plan& plan_;
  const bool is_local_ = transport::parse_http_url(target_.url).value().is_loopback();
  std::vector<std::string> headers_;
  transport::transfer_loop loop_;
  std::unordered_map<const transport::transfer*, std::unique_ptr<running_request>> running_;
  std::vector<request_outcome> outcomes_;
  std::size_t next_index_ = 0;
  std::size_t failed_ = 0;
  std::size_t ended_text_events_ = 0;
  const clock::time_point start_ = clock::now();
};

} // namespace

std::vector<request_outcome> drive_load(const target_options& target, const run_plan& plan) {
  return load_run(target, plan).run();
}

} // namespace troupe::tools

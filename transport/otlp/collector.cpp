#include "transport/otlp/collector.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <spdlog/spdlog.h>

namespace troupe::transport::otlp {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr std::size_t most_backlog_bytes = 16UL << 20U;
constexpr seconds longest_pause{30};

} // namespace

collector::collector(std::string signal, const destination& where,
                     telemetry::export_metrics& metrics)
    : signal_(std::move(signal)), metrics_(metrics) {
  std::vector<std::string> headers = where.headers;
  headers.insert(headers.end(), {"Content-Type: application/x-protobuf", "Expect:"});
  transfer_.set_url(where.url);
  transfer_.set_headers(headers);
  transfer_.set(CURLOPT_TIMEOUT_MS, where.timeout.count());
  transfer_.on_tick([this] {
    if (steady_clock::now() >= deadline_.load()) {
      throw std::runtime_error("the node is stopping");
    }
  });
  metrics_.count_otlp(signal_, true, 0);
}

void collector::add(std::string body, std::size_t items) {
  backlog_bytes_ += body.size();
  backlog_.push_back({std::move(body), items});
  while (backlog_bytes_ > most_backlog_bytes) {
    retire_oldest(false);
  }
}

void collector::flush() {
  const bool is_finishing = deadline_.load() != cluster::time_point::max();
  if (steady_clock::now() < next_try_ && !is_finishing) {
    return;
  }
  while (!backlog_.empty()) {
    const std::optional<failure> fault = post(backlog_.front().body);
    if (!fault || !fault->may_pass) {
      retire_oldest(!fault);
    }
    if (fault) {
      if (pause_ == seconds(0)) {
        spdlog::warn("cannot send {} over OTLP: {}", signal_, fault->reason);
      }
      pause_ = std::clamp(pause_ * 2, seconds(1), longest_pause);
      next_try_ = steady_clock::now() + pause_;
      return;
    }
    if (std::exchange(pause_, {}) != seconds(0)) {
      spdlog::info("the collector takes {} again", signal_);
    }
  }
}

std::optional<collector::failure> collector::post(const std::string& body) {
  transfer_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<std::int64_t>(body.size()));
  transfer_.set(CURLOPT_POSTFIELDS, body);
  try {
    if (const CURLcode result = transfer_.perform(); result != CURLE_OK) {
      return failure{transfer_.describe(result)};
    }
  } catch (const std::runtime_error& error) {
    return failure{error.what()};
  }
  const int status = transfer_.status();
  if (status / 100 == 2) {
    return std::nullopt;
  }
  return failure{fmt::format("the collector answered with {}", status),
                 status == 429 || (status >= 502 && status <= 504)};
}

void collector::retire_oldest(bool was_sent) {
  metrics_.count_otlp(signal_, was_sent, backlog_.front().items);
  backlog_bytes_ -= backlog_.front().body.size();
  backlog_.pop_front();
}

} // namespace troupe::transport::otlp

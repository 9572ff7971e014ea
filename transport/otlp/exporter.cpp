#include "transport/otlp/exporter.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "transport/otlp/collector.hpp"
#include "transport/otlp/messages.hpp"
#include "transport/telemetry/batch_queue.hpp"

namespace troupe::transport::otlp {
namespace {

using shared_view = std::shared_ptr<const cluster::cluster_view>;

constexpr std::size_t queue_bytes = 16UL << 20U;
/// About what a story, or a line of the log, takes beside its text.
constexpr std::size_t story_bytes = 2048;
constexpr std::size_t entry_bytes = 256;
constexpr std::size_t items_per_request = 256;
constexpr std::chrono::seconds last_chance{2};

} // namespace

template <class Item>
class exporter::stream {
public:
  using encoder = std::function<std::string(std::span<const Item>)>;

  stream(const char* signal, const destination& where, telemetry::export_metrics& metrics,
         encoder encode)
      : signal_(signal),
        metrics_(metrics),
        encode_(std::move(encode)),
        collector_(signal, where, metrics),
        queue_({"troupe-otlp", queue_bytes, std::chrono::seconds(1)},
               [this](const std::vector<Item>& batch) { send(batch); }) {}

  void push(Item item, std::size_t bytes) {
    if (!queue_.try_push(std::move(item), bytes)) {
      metrics_.count_otlp(signal_, false, 1);
    }
  }

  void finish_by(cluster::time_point deadline) { collector_.finish_by(deadline); }

private:
  void send(std::span<const Item> rest) {
    while (!rest.empty()) {
      const std::size_t count = std::min(rest.size(), items_per_request);
      collector_.add(encode_(rest.first(count)), count);
      rest = rest.subspan(count);
    }
    collector_.flush();
  }

  std::string signal_;
  telemetry::export_metrics& metrics_;
  encoder encode_;
  collector collector_;
  telemetry::batch_queue<Item> queue_;
};

exporter::exporter(const settings& wanted, telemetry::node_metrics& metrics) {
  if (wanted.logs) {
    logs_ = std::make_unique<stream<log_entry>>("logs", *wanted.logs, metrics.exports(),
                                                std::bind_front(encode_logs, wanted.resource));
    listener_.emplace([this](log_entry entry) {
      const std::size_t bytes = entry_bytes + entry.message.size();
      logs_->push(std::move(entry), bytes);
    });
  }
  if (wanted.metrics) {
    const auto encode = [&metrics, resource = wanted.resource,
                         since =
                             std::chrono::system_clock::now()](std::span<const shared_view> views) {
      return encode_metrics(
          resource, {metrics.collect(views.back().get()), since, std::chrono::system_clock::now()});
    };
    metrics_ = std::make_unique<stream<shared_view>>("metrics", *wanted.metrics, metrics.exports(),
                                                     encode);
  }
  if (wanted.traces) {
    traces_ = std::make_unique<stream<cluster::request_story>>(
        "traces", *wanted.traces, metrics.exports(),
        std::bind_front(encode_traces, wanted.resource));
  }
}

exporter::~exporter() {
  const auto finish = [deadline = std::chrono::steady_clock::now() + last_chance](auto& signal) {
    if (signal) {
      signal->finish_by(deadline);
    }
  };
  finish(traces_);
  finish(metrics_);
  finish(logs_);
}

void exporter::send_trace(cluster::request_story story) {
  traces_->push(std::move(story), story_bytes);
}

void exporter::send_metrics(shared_view view) {
  // A view can be large, so few may wait.
  metrics_->push(std::move(view), queue_bytes / 8);
}

} // namespace troupe::transport::otlp

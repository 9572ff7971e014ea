#include "transport/outside/outside_engine.hpp"

#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "transport/outside/call_table.hpp"
#include "transport/outside/local_server.hpp"
#include "transport/outside/warm_up.hpp"

namespace troupe::transport {
namespace {

std::unique_ptr<outside::local_server> server_for(const engine::replica_spec& spec) {
  if (spec.runtime.kind == config::runtime_kind::remote) {
    return nullptr;
  }
  return std::make_unique<outside::local_server>(spec);
}

/// Gives a `call_table` a thread of its own.
class outside_engine final : public engine::replica_engine {
public:
  outside_engine(const engine::replica_spec& spec, engine::report_listener listener)
      : listener_(std::move(listener)),
        server_(server_for(spec)),
        plan_(server_ ? server_->plan() : outside::plan_engine(spec, {})),
        calls_(plan_) {
    outside::await_first_answer(calls_, plan_, server_.get());
    if (plan_.kind.is_calibrated) {
      untold_costs_ = outside::calibrate(calls_, plan_);
    }
    if (server_) {
      server_->share_fate();
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  [[nodiscard]] const engine::replica_facts& facts() const override { return plan_.facts; }

  void submit(engine::sequence_id id, engine::sequence_request request) override {
    post([this, id, job = std::move(request)]() mutable { calls_.submit(id, std::move(job)); });
  }

  void cancel(engine::sequence_id id) override {
    post([this, id] { calls_.cancel(id); });
  }

  void probe(engine::sequence_id id) override {
    post([this, id] { calls_.probe(id); });
  }

  [[nodiscard]] engine::engine_pulse pulse() const override {
    const std::scoped_lock lock(mutex_);
    return pulse_;
  }

private:
  void post(std::function<void()> order) {
    const std::scoped_lock lock(mutex_);
    orders_.push_back(std::move(order));
    pulse_.is_idle = false;
    calls_.wake();
  }

  void take_orders() {
    std::unique_lock lock(mutex_);
    const std::vector<std::function<void()>> orders = std::exchange(orders_, {});
    lock.unlock();
    for (const std::function<void()>& order : orders) {
      order();
    }
  }

  void publish_pulse() {
    const std::scoped_lock lock(mutex_);
    pulse_ = calls_.pulse();
    pulse_.is_idle = pulse_.is_idle && orders_.empty();
  }

  /// Our own server is replaced. About a host, all that we can do is to tell.
  void heed_probes(engine::engine_report& report) {
    const std::optional<std::string> why = calls_.breakdown();
    if (why && server_) {
      server_->abandon("keeps failing its probe: " + *why);
    }
    if (std::exchange(is_broken_, why.has_value()) != why.has_value()) {
      report.notice = why ? "keeps failing its probe: " + *why : "answers its probe again";
    }
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { calls_.wake(); });
    while (!stop.stop_requested()) {
      take_orders();
      publish_pulse();
      std::optional<engine::engine_report> report = calls_.advance();
      if (!report) {
        continue;
      }
      if (server_ && calls_.has_lost_connection()) {
        // If the server is dying, we go with it. Its jobs would otherwise be retried right here.
        server_->require_running(std::chrono::milliseconds(250));
      }
      heed_probes(*report);
      if (auto calibrated = std::exchange(untold_costs_, {}); !report->costs) {
        report->costs = calibrated;
      }
      publish_pulse();
      listener_(std::move(*report));
    }
  }

  engine::report_listener listener_;
  /// Null for a remote engine.
  std::unique_ptr<outside::local_server> server_;
  outside::engine_plan plan_;
  outside::call_table calls_;
  std::optional<engine::step_costs> untold_costs_;
  bool is_broken_ = false;

  mutable std::mutex mutex_;
  std::vector<std::function<void()>> orders_;
  engine::engine_pulse pulse_;
  std::jthread thread_;
};

} // namespace

std::unique_ptr<engine::replica_engine> make_outside_engine(const engine::replica_spec& spec,
                                                            engine::report_listener listener) {
  return std::make_unique<outside_engine>(spec, std::move(listener));
}

} // namespace troupe::transport

#include "engine/llm/llm_engine.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include <pthread.h>

#include "engine/batching/scheduler.hpp"

namespace troupe::engine {

class llm_engine::loop {
public:
  struct order {
    sequence_id id{};
    /// Absent: cancel.
    std::optional<sequence_request> request;
  };

  loop(std::unique_ptr<executor> device, listener on_report)
      : device_(std::move(device)),
        facts_(device_->facts()),
        on_report_(std::move(on_report)),
        scheduler_(limits_for(facts_, device_->step_tokens())),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  [[nodiscard]] const replica_facts& facts() const { return facts_; }

  void post(order next) {
    {
      const std::scoped_lock lock(mutex_);
      inbox_.push_back(std::move(next));
    }
    wake_.notify_one();
  }

private:
  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "troupe-engine");
    while (auto orders = take_orders(stop)) {
      obey(std::move(*orders));
      if (!scheduler_.idle()) {
        step();
      }
      if (scheduler_.idle()) {
        give_back_memory();
      }
    }
  }

  void step() {
    const auto& batch = scheduler_.schedule();
    auto results = device_->run(batch);
    auto updates = scheduler_.apply(std::move(results));
    on_report_({.updates = std::move(updates), .load = scheduler_.load()});
  }

  /// Sleeps while there is nothing to do. Absent: the engine is being destroyed.
  std::optional<std::vector<order>> take_orders(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [this] { return !inbox_.empty() || !scheduler_.idle(); });
    if (stop.stop_requested()) {
      return std::nullopt;
    }
    return std::exchange(inbox_, {});
  }

  /// Reports refusals and cancellations at once, since no step may follow.
  void obey(std::vector<order> orders) {
    std::vector<sequence_update> updates;
    bool cancelled_any = false;
    for (auto& [id, request] : orders) {
      if (!request) {
        const auto before = scheduler_.load();
        scheduler_.cancel(id);
        cancelled_any = cancelled_any || scheduler_.load() != before;
      } else if (auto ended = scheduler_.submit(id, std::move(*request))) {
        updates.push_back(std::move(*ended));
      }
    }
    if (cancelled_any || !updates.empty()) {
      on_report_({.updates = std::move(updates), .load = scheduler_.load()});
    }
  }

  void give_back_memory() {
    if (const auto blocks = scheduler_.take_discardable(); !blocks.empty()) {
      device_->discard(blocks);
    }
  }

  std::unique_ptr<executor> device_;
  /// A copy, because other threads may not call the device.
  replica_facts facts_;
  listener on_report_;
  scheduler scheduler_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  /// Emptied into the scheduler's bounded queue before each step.
  std::vector<order> inbox_;
  /// Last, so that it is joined before anything it uses is destroyed.
  std::jthread thread_;
};

llm_engine::llm_engine(std::unique_ptr<executor> device, listener on_report)
    : loop_(std::make_unique<loop>(std::move(device), std::move(on_report))) {}

llm_engine::~llm_engine() = default;

const replica_facts& llm_engine::facts() const {
  return loop_->facts();
}

void llm_engine::submit(sequence_id id, sequence_request request) {
  loop_->post({.id = id, .request = std::move(request)});
}

void llm_engine::cancel(sequence_id id) {
  loop_->post({.id = id});
}

} // namespace troupe::engine

#include "engine/llm/llm_engine.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <variant>

#include <pthread.h>

#include "engine/batching/scheduler.hpp"
#include "engine/batching/step_size.hpp"
#include "engine/llm/step_clock.hpp"

namespace troupe::engine {

class llm_engine::loop {
public:
  struct cancellation {};
  struct health_probe {};

  struct order {
    sequence_id id{};
    std::variant<sequence_request, cancellation, health_probe> what;
  };

  loop(std::unique_ptr<executor> device, listener on_report)
      : device_(std::move(device)),
        facts_(device_->facts()),
        on_report_(std::move(on_report)),
        limits_(limits_for(facts_, device_->step_tokens())),
        scheduler_(limits_),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  [[nodiscard]] const replica_facts& facts() const { return facts_; }

  void post(order next) {
    {
      const std::scoped_lock lock(mutex_);
      inbox_.push_back(std::move(next));
    }
    wake_.notify_one();
  }

  [[nodiscard]] engine_pulse pulse() {
    const std::scoped_lock lock(mutex_);
    return {.is_idle = is_asleep_ && inbox_.empty(),
            .step = step_under_way_,
            .prompt_tokens_per_step = limits_.step_tokens - limits_.max_running};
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
    const step_clock clock;
    const auto& batch = scheduler_.schedule();
    const step_size size = size_of(batch);
    announce(size);
    auto results = device_->run(batch);
    auto updates = scheduler_.apply(std::move(results));
    on_report_({.updates = std::move(updates),
                .load = scheduler_.load(),
                .step = clock.read(size, facts_.threads)});
  }

  void announce(step_size size) {
    const std::scoped_lock lock(mutex_);
    step_under_way_ = size;
  }

  /// Sleeps while there is nothing to do. Absent: the engine is being destroyed.
  std::optional<std::vector<order>> take_orders(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    step_under_way_ = {};
    is_asleep_ = scheduler_.idle();
    wake_.wait(lock, stop, [this] { return !inbox_.empty() || !scheduler_.idle(); });
    is_asleep_ = false;
    if (stop.stop_requested()) {
      return std::nullopt;
    }
    return std::exchange(inbox_, {});
  }

  /// Reports refusals and cancellations at once, since no step may follow.
  void obey(std::vector<order> orders) {
    std::vector<sequence_update> updates;
    bool cancelled_any = false;
    for (auto& [id, what] : orders) {
      if (std::holds_alternative<health_probe>(what)) {
        scheduler_.probe(id);
      } else if (std::holds_alternative<cancellation>(what)) {
        const auto before = scheduler_.load();
        scheduler_.cancel(id);
        cancelled_any = cancelled_any || scheduler_.load() != before;
      } else if (auto ended = scheduler_.submit(id, std::get<sequence_request>(std::move(what)))) {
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
  scheduler_limits limits_;
  scheduler scheduler_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  /// Emptied into the scheduler's bounded queue before each step.
  std::vector<order> inbox_;
  step_size step_under_way_;
  bool is_asleep_ = true;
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
  loop_->post({id, std::move(request)});
}

void llm_engine::cancel(sequence_id id) {
  loop_->post({id, loop::cancellation{}});
}

void llm_engine::probe(sequence_id id) {
  loop_->post({id, loop::health_probe{}});
}

engine_pulse llm_engine::pulse() const {
  return loop_->pulse();
}

} // namespace troupe::engine

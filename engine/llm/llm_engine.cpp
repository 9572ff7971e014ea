#include "engine/llm/llm_engine.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <random>
#include <stop_token>
#include <thread>
#include <utility>

#include <pthread.h>

#include "engine/batching/step_size.hpp"
#include "engine/calibration/calibrator.hpp"
#include "engine/device/step_clock.hpp"
#include "engine/llm/engine_core.hpp"

namespace troupe::engine {
namespace {

std::uint64_t unguessable_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

transfer_time steady_now() {
  return std::chrono::steady_clock::now();
}

} // namespace

/// Inputs pass through one inbox, which either thread empties. Those that have to do with a
/// transfer or a guarantee wake the exchange thread, so that they need not wait for the step under
/// way.
class llm_engine::loop {
public:
  enum class urgency : std::uint8_t { next_step, at_once };

  loop(std::unique_ptr<executor> device, const mover_factory& make_mover, listener on_report,
       stage_listener on_stage, std::optional<calibration_site> calibration, bool speculates)
      : device_(std::move(device)),
        facts_(device_->facts()),
        on_report_(std::move(on_report)),
        mover_(make_mover(device_->pool(),
                          [this](mover_event event) { post(std::move(event), urgency::at_once); })),
        core_({facts_, device_->step_tokens(), unguessable_number, std::move(on_stage), speculates},
              *mover_),
        calibrator_(calibration ? std::make_unique<calibrator>(*device_, std::move(*calibration))
                                : nullptr),
        stepper_([this](const std::stop_token& stop) { run_steps(stop); }),
        exchanger_([this](const std::stop_token& stop) { run_exchange(stop); }) {}

  [[nodiscard]] const replica_facts& facts() const { return facts_; }

  void post(engine_input input, urgency when) {
    const bool is_urgent = when == urgency::at_once;
    {
      const std::scoped_lock lock(inbox_mutex_);
      inbox_.push_back(std::move(input));
      (is_urgent ? is_exchange_due_ : is_step_due_) = true;
    }
    (is_urgent ? wake_exchanger_ : wake_stepper_).notify_one();
  }

  [[nodiscard]] engine_pulse pulse() {
    const std::scoped_lock core_lock(core_mutex_);
    const std::scoped_lock lock(inbox_mutex_);
    return core_.pulse(is_asleep_ && !is_step_due_ && inbox_.empty());
  }

private:
  void run_steps(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "troupe-engine");
    std::optional<engine_failure> failure = failure_of([&] {
      while (await_work(stop)) {
        while (!stop.stop_requested() && step()) {
        }
        if (calibrator_ && calibrator_->needs_benchmark() && stays_idle(stop)) {
          benchmark(stop);
        }
      }
    });
    if (failure) {
      const std::scoped_lock lock(core_mutex_);
      on_report_({.failure = std::move(failure)});
    }
  }

  /// A client that has just been answered is likely to ask again at once.
  bool stays_idle(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds pause{50};
    std::unique_lock lock(inbox_mutex_);
    is_asleep_ = true;
    return !wake_stepper_.wait_for(lock, stop, pause, [this] { return is_step_due_.load(); });
  }

  /// To the pulse, the engine is asleep meanwhile.
  void benchmark(const std::stop_token& stop) {
    calibrator_->run_benchmark(
        [&](double /*done*/) { return is_step_due_ || stop.stop_requested(); });
    const std::scoped_lock lock(core_mutex_);
    take_costs();
    report();
  }

  void take_costs() {
    if (const auto costs = calibrator_ ? calibrator_->take_change() : std::nullopt) {
      core_.set_costs(*costs);
    }
  }

  bool await_work(const std::stop_token& stop) {
    std::unique_lock lock(inbox_mutex_);
    is_asleep_ = true;
    wake_stepper_.wait(lock, stop, [this] { return is_step_due_.load(); });
    is_asleep_ = false;
    is_step_due_ = false;
    return !stop.stop_requested();
  }

  /// Returns false if there was nothing to compute.
  bool step() {
    std::unique_lock lock(core_mutex_);
    empty_inbox();
    const step_clock clock;
    const step_batch* batch = core_.begin_step();
    report();
    if (batch == nullptr) {
      give_back_memory();
      return false;
    }
    lock.unlock();
    std::optional<std::vector<scored_token>> results =
        device_->try_run(*batch, [this](double done) { return done < interruptible_until_; });
    const step_size size = size_of(*batch);
    // A probe alone finds the caches cold and the threads asleep.
    if (results && calibrator_ && size.context > 1) {
      calibrator_->record(size, clock.own_seconds(facts_.threads));
    }
    const step_timing timing = clock.read(size, facts_.threads);
    lock.lock();
    if (results) {
      core_.end_step(std::move(*results), timing);
    } else {
      core_.abandon_step();
    }
    take_costs();
    report();
    return true;
  }

  void run_exchange(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "troupe-exchange");
    bool needs_ticks = false;
    while (await_exchange(stop, needs_ticks)) {
      {
        const std::scoped_lock lock(core_mutex_);
        empty_inbox();
        core_.tick(steady_now());
        report();
        needs_ticks = core_.needs_ticks();
        // Under the core's lock, or the pulse could show an engine idle that has work.
        const std::scoped_lock inbox_lock(inbox_mutex_);
        is_step_due_ = true;
      }
      wake_stepper_.notify_one();
    }
  }

  bool await_exchange(const std::stop_token& stop, bool needs_ticks) {
    std::unique_lock lock(inbox_mutex_);
    const auto is_due = [this] { return is_exchange_due_.load(); };
    if (needs_ticks) {
      wake_exchanger_.wait_for(lock, stop, lease_renewal, is_due);
    } else {
      wake_exchanger_.wait(lock, stop, is_due);
    }
    is_exchange_due_ = false;
    return !stop.stop_requested();
  }

  void empty_inbox() {
    std::unique_lock lock(inbox_mutex_);
    std::vector<engine_input> inputs = std::exchange(inbox_, {});
    lock.unlock();
    for (engine_input& input : inputs) {
      core_.take(std::move(input), steady_now());
    }
  }

  void report() {
    if (std::optional<engine_report> news = core_.take_report(steady_now())) {
      on_report_(std::move(*news));
    }
    interruptible_until_ = core_.interruptible_until();
  }

  void give_back_memory() {
    if (const auto blocks = core_.take_discardable(); !blocks.empty()) {
      device_->discard(blocks);
    }
  }

  /// Guards all down to `is_asleep_`, and is never held while taking `core_mutex_`.
  std::mutex inbox_mutex_;
  std::condition_variable_any wake_stepper_;
  std::condition_variable_any wake_exchanger_;
  /// Emptied into the scheduler's bounded queue before each step.
  std::vector<engine_input> inbox_;
  /// A benchmark reads it without the lock.
  std::atomic<bool> is_step_due_ = false;
  std::atomic<bool> is_exchange_due_ = false;
  bool is_asleep_ = true;

  std::unique_ptr<executor> device_;
  /// A copy, because other threads may not call the device.
  replica_facts facts_;
  listener on_report_;
  std::unique_ptr<block_mover> mover_;
  /// Not held while the device computes.
  std::mutex core_mutex_;
  engine_core core_;
  /// A copy of the core's, for the step to read without the lock.
  std::atomic<double> interruptible_until_ = 0;
  /// The stepper's alone. May be null.
  std::unique_ptr<calibrator> calibrator_;
  // Last, so that they are joined before anything that they use is destroyed.
  std::jthread stepper_;
  std::jthread exchanger_;
};

llm_engine::llm_engine(std::unique_ptr<executor> device, const mover_factory& make_mover,
                       listener on_report, stage_listener on_stage,
                       std::optional<calibration_site> calibration, bool speculates)
    : loop_(std::make_unique<loop>(std::move(device), make_mover, std::move(on_report),
                                   std::move(on_stage), std::move(calibration), speculates)) {}

llm_engine::~llm_engine() = default;

const replica_facts& llm_engine::facts() const {
  return loop_->facts();
}

void llm_engine::submit(sequence_id id, sequence_request request) {
  const auto when =
      request.source || request.is_guaranteed ? loop::urgency::at_once : loop::urgency::next_step;
  loop_->post(submit_order{id, std::move(request)}, when);
}

void llm_engine::cancel(sequence_id id) {
  loop_->post(cancel_order{id}, loop::urgency::next_step);
}

void llm_engine::probe(sequence_id id) {
  loop_->post(probe_order{id}, loop::urgency::next_step);
}

void llm_engine::deliver(addressed_letter mail) {
  loop_->post(std::move(mail), loop::urgency::at_once);
}

void llm_engine::lose(kv_peer peer) {
  loop_->post(peer_loss{std::move(peer)}, loop::urgency::at_once);
}

engine_pulse llm_engine::pulse() const {
  return loop_->pulse();
}

} // namespace troupe::engine

#include "engine/predict/batching_engine.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>

#include <spdlog/spdlog.h>

#include "engine/predict/batcher.hpp"

namespace troupe::engine {
namespace {

struct job_arrival {
  sequence_id id{};
  open_job job;
};

struct job_rejection {
  sequence_id id{};
  std::string reason;
};

struct job_cancellation {
  sequence_id id{};
};

struct probe_arrival {
  sequence_id id{};
};

using batcher_input = std::variant<job_arrival, job_rejection, job_cancellation, probe_arrival>;

replica_facts facts_of(const predictor_facts& model, const replica_spec& spec) {
  const config::runtime_kind runtime = spec.source.runtime;
  return {.numerics_id = std::string(to_string(runtime)),
          .weight_bytes = model.weight_bytes,
          .threads = spec.grant.threads,
          .weights_id = model.weights_id,
          .runtime = runtime,
          .counts_rows = !model.example || model.example->row_tokens.empty()};
}

batcher_settings settings_of(const predictor_facts& model, const replica_spec& spec,
                             payload_codec codec) {
  batcher_settings settings{
      .has_independent_rows = spec.runtime.independent_rows.value_or(model.has_independent_rows),
      .example = model.example,
      .encode = codec.encode};
  if (spec.grant.memory_bytes > 0) {
    settings.most_bytes = std::min(settings.most_bytes, spec.grant.memory_bytes / 4);
  }
  return settings;
}

/// The batcher and the model are the thread's alone. All else reaches them through the inbox, which
/// is emptied before each call.
class batching_engine final : public replica_engine {
public:
  batching_engine(std::unique_ptr<predictor> model, report_listener on_report, payload_codec codec,
                  const replica_spec& spec)
      : model_(std::move(model)),
        on_report_(std::move(on_report)),
        codec_(codec),
        facts_(facts_of(model_->facts(), spec)),
        batcher_(settings_of(model_->facts(), spec, codec)),
        thread_([this] { run(); }) {}
  batching_engine(const batching_engine&) = delete;
  batching_engine& operator=(const batching_engine&) = delete;

  /// Waits for the call under way, and drops all jobs.
  ~batching_engine() override {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }

  /// Woken now, the thread would run this job by itself, and make the rest wait.
  void submit(sequence_id id, sequence_request request) override {
    unposted_.push_back(read_job(id, request));
  }

  void flush() override {
    std::unique_lock lock(mutex_);
    const bool needs_waking = (is_asleep_ || is_gathering_) && inbox_.empty();
    std::ranges::move(unposted_, std::back_inserter(inbox_));
    lock.unlock();
    unposted_.clear();
    if (needs_waking) {
      wake_.notify_one();
    }
  }

  void cancel(sequence_id id) override { post(job_cancellation{id}); }
  void probe(sequence_id id) override { post(probe_arrival{id}); }

  [[nodiscard]] engine_pulse pulse() const override {
    const std::scoped_lock lock(mutex_);
    return {.is_idle = is_asleep_ && inbox_.empty(), .step = step_};
  }

private:
  [[nodiscard]] batcher_input read_job(sequence_id id, const sequence_request& request) const {
    if (!request.job) {
      return job_rejection{id, "this model makes predictions, and generates no text"};
    }
    const std::string& payload = request.job->payload;
    try {
      return job_arrival{id, {codec_.decode(payload), payload.size(), request.is_guaranteed}};
    } catch (const std::runtime_error& error) {
      return job_rejection{id, fmt::format("this model cannot read the request: {}", error.what())};
    }
  }

  void post(const auto& order) {
    unposted_.emplace_back(order);
    flush();
  }

  void run() {
    pthread_setname_np(pthread_self(), "troupe-batcher");
    bool is_rehearsing = false;
    while (empty_inbox()) {
      if (await_returns()) {
        continue;
      }
      if (const std::optional<model_call> call = batcher_.begin_call()) {
        is_rehearsing = false;
        perform(*call);
        call_ended_ = std::chrono::steady_clock::now();
      } else if (is_rehearsing && batcher_.wants_to_rehearse()) {
        perform(batcher_.begin_rehearsal());
      } else {
        report();
        is_rehearsing = !await_input();
      }
    }
  }

  /// Returns false if it is time to stop.
  bool empty_inbox() {
    std::unique_lock lock(mutex_);
    step_ = {};
    std::swap(inbox_, taken_);
    const bool goes_on = !is_stopping_;
    lock.unlock();
    for (batcher_input& input : taken_) {
      std::visit([this](auto& details) { take(std::move(details)); }, input);
    }
    taken_.clear();
    return goes_on;
  }

  void take(job_arrival input) { batcher_.submit(input.id, std::move(input.job)); }
  void take(job_rejection input) { batcher_.reject(input.id, std::move(input.reason)); }
  void take(job_cancellation input) { batcher_.cancel(input.id); }
  void take(probe_arrival input) { batcher_.probe(input.id); }

  /// Returns false if the next batch is to begin with the jobs that there are.
  bool await_returns() {
    const std::chrono::duration<double> patience(batcher_.patience_seconds());
    if (patience.count() == 0) {
      return false;
    }
    std::unique_lock lock(mutex_);
    is_gathering_ = true;
    const bool has_input = wake_.wait_until(lock, call_ended_ + patience,
                                            [this] { return !inbox_.empty() || is_stopping_; });
    is_gathering_ = false;
    return has_input;
  }

  /// Returns false if a pause has come instead, in which the batcher wants to rehearse. A client
  /// that has just been answered is likely to ask again at once.
  bool await_input() {
    constexpr std::chrono::milliseconds pause{50};
    const auto has_input = [this] { return !inbox_.empty() || is_stopping_; };
    std::unique_lock lock(mutex_);
    is_asleep_ = true;
    if (batcher_.wants_to_rehearse()) {
      wake_.wait_for(lock, pause, has_input);
    } else {
      wake_.wait(lock, has_input);
    }
    is_asleep_ = false;
    return has_input();
  }

  void perform(const model_call& call) {
    {
      const std::scoped_lock lock(mutex_);
      step_ = call.size;
    }
    // Refusals must not wait for the batch.
    report();
    const auto start = std::chrono::steady_clock::now();
    call_result result = ask_model(call.input);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    batcher_.end_call(std::move(result), taken.count());
    report();
  }

  call_result ask_model(const prediction_request* input) {
    try {
      if (input == nullptr) {
        model_->ping();
        return prediction{};
      }
      return model_->predict(*input);
    } catch (const prediction_error& error) {
      return model_refusal{error.what()};
    } catch (const std::exception& error) {
      // The node starts another worker, and runs these jobs again until it knows which is to blame.
      spdlog::critical("the model is broken, so its worker ends: {}", error.what());
      std::_Exit(EXIT_FAILURE);
    }
  }

  void report() {
    if (std::optional<engine_report> news = batcher_.take_report()) {
      on_report_(std::move(*news));
    }
  }

  /// The caller's alone.
  std::vector<batcher_input> unposted_;

  /// Guards all down to `is_stopping_`.
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<batcher_input> inbox_;
  step_size step_;
  bool is_asleep_ = false;
  bool is_gathering_ = false;
  bool is_stopping_ = false;

  std::unique_ptr<predictor> model_;
  report_listener on_report_;
  payload_codec codec_;
  replica_facts facts_;
  batcher batcher_;
  /// It changes places with the inbox, so that neither allocates again.
  std::vector<batcher_input> taken_;
  std::chrono::steady_clock::time_point call_ended_;
  std::thread thread_;
};

} // namespace

std::unique_ptr<replica_engine> make_batching_engine(std::unique_ptr<predictor> model,
                                                     report_listener on_report, payload_codec codec,
                                                     const replica_spec& spec) {
  return std::make_unique<batching_engine>(std::move(model), std::move(on_report), codec, spec);
}

} // namespace troupe::engine

#include "test/actors/simulation/workers.hpp"

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "test/support/simulated_worker.hpp"

namespace troupe::test::simulation {
namespace {

namespace wire = transport::wire;

constexpr std::chrono::milliseconds step_pace{100};

/// A host gives a silent origin 5 s, and a frozen actor may hold the cancellation up for 7 s more.
constexpr std::uint32_t max_wasted_tokens = 15s / step_pace;

} // namespace

class workers::tap {
public:
  struct wiring {
    workers& all;
    actors::frame_receiver link;
  };

  tap(actors::frame_receiver::pointer self, wiring given)
      : self_(self), all_(given.all), link_(std::move(given.link)) {
    self_->monitor(link_);
  }
  tap(const tap&) = delete;
  tap& operator=(const tap&) = delete;

  ~tap() { all_.sequences_ -= held_.size(); }

  void handle(wire::frame bytes) {
    all_.sequences_ -= held_.size();
    const bool is_from_link = link_.address() == self_->current_sender();
    const auto observe = [this](const auto& message) { see(message); };
    if (is_from_link) {
      std::visit(observe, wire::decode_to_worker(bytes).value());
    } else {
      std::visit(observe, wire::decode_from_worker(bytes).value());
    }
    all_.sequences_ += held_.size();
    self_->send(is_from_link ? worker_ : link_, std::move(bytes));
  }

  void handle_down(const caf::down_msg& /*down*/) { self_->quit(); }

private:
  struct held_sequence {
    std::uint64_t request = 0;
    std::uint32_t wasted_tokens = 0;
  };

  void see(const auto& /*message*/) {}

  void see(const wire::hello& /*message*/) {
    worker_ = caf::actor_cast<actors::frame_receiver>(self_->current_sender());
    self_->monitor(worker_);
  }

  void see(const wire::submit_sequences& message) {
    for (const auto& [id, request] : message.sequences) {
      held_[id] = {request.sampling.seed};
      if (!request.generated.empty()) {
        all_.time_.count("stream resumed");
      }
    }
  }

  void see(const wire::cancel_sequences& message) {
    for (const engine::sequence_id id : message.ids) {
      held_.erase(id);
    }
  }

  void see(const wire::step_report& message) {
    for (const engine::sequence_update& update : message.updates) {
      if (update.fetched && (update.fetched->error || update.fetched->bytes > 0)) {
        all_.time_.count(fmt::format("{} transfer {}", to_string(update.fetched->purpose),
                                     update.fetched->error ? "failed" : "done"));
      }
      const auto found = held_.find(update.id);
      if (found == held_.end()) {
        continue;
      }
      held_sequence& sequence = found->second;
      if (all_.clients_.at(sequence.request).has_ended &&
          ++sequence.wasted_tokens == max_wasted_tokens) {
        all_.time_.violation(fmt::format("a worker has made {} tokens for request {} since its end",
                                         max_wasted_tokens, sequence.request));
      }
      if (update.end) {
        held_.erase(found);
      }
    }
  }

  actors::frame_receiver::pointer self_;
  workers& all_;
  actors::frame_receiver link_;
  actors::frame_receiver worker_;
  std::map<engine::sequence_id, held_sequence> held_;
};

std::map<std::string, std::string> workers::environment() {
  return {{"TROUPE_WORKER_FAULTS",
           fmt::format("slow_step_ms={},crash_on={},hang_on={},stall_on={}",
                       (step_pace - simulated_worker::step_time).count(),
                       static_cast<int>(poison::crash), static_cast<int>(poison::hang),
                       static_cast<int>(poison::stall))}};
}

workers::workers(timeline& time, const clients& audience, std::string node,
                 std::shared_ptr<simulated_site> site)
    : time_(time), clients_(audience), machine_(std::make_unique<simulated_machine>()) {
  machine_->node = std::move(node);
  machine_->site = std::move(site);
}

workers::~workers() = default;

std::unique_ptr<actors::launched_worker> workers::launch(actors::launch_request request) {
  request.link = actors::spawn_actor<actors::frame_receiver, tap>(request.link.home_system(),
                                                                  tap::wiring{*this, request.link});
  return machine_->launcher()(std::move(request));
}

void workers::kill_one() {
  if (const auto live = alive(); !live.empty()) {
    time_.pick(live)->kill();
  }
}

void workers::freeze_one() {
  if (const auto live = alive(); !live.empty()) {
    time_.pick(live)->is_frozen = true;
  }
}

std::vector<simulated_process*> workers::alive() const {
  std::vector<simulated_process*> live;
  for (const std::shared_ptr<simulated_process>& each : machine_->processes) {
    if (!each->has_exited) {
      live.push_back(each.get());
    }
  }
  return live;
}

} // namespace troupe::test::simulation

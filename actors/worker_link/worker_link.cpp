#include "actors/worker_link/worker_link.hpp"

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/routing/sequence_table.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::actors {

struct load_deadline {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::load_deadline)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;

using self_type = local_worker_link::extend_with<accepts<load_deadline>>;

/// Long enough for the largest model from a slow disk.
constexpr std::chrono::minutes load_timeout{30};

/// CAF buffers without bound for a peer that does not read, so past this new work is refused.
constexpr std::uint64_t max_unread_bytes = std::uint64_t{64} << 20U;

class worker_link {
public:
  worker_link(self_type::pointer self, worker_link_settings settings)
      : self_(self), settings_(std::move(settings)) {
    self_->delayed_send(self_, load_timeout, load_deadline{});
  }

  void handle(assign order) {
    dispatch& work = order.work;
    self_->send(work.client, dispatch_placed{work.attempt, settings_.replica, numerics_id_});
    parties_.emplace(work.attempt, parties{work.client, order.router});
    const auto ids = table_.open(work.attempt, static_cast<std::uint32_t>(work.sequences.size()));
    if (bytes_written_ - bytes_read_ > max_unread_bytes) {
      refuse(ids);
      return;
    }
    wire::submit_sequences submission;
    for (std::size_t position = 0; position < ids.size(); ++position) {
      submission.sequences.push_back({ids[position], std::move(work.sequences[position])});
    }
    write(std::move(submission));
  }

  void handle(const cancel_dispatch& order) {
    if (auto ids = table_.cancel(order.attempt, order.sequence); !ids.empty()) {
      write(wire::cancel_sequences{std::move(ids)});
      finish_if_over(order.attempt);
      leave_if_idle();
    }
  }

  void handle(const wire::frame& bytes) {
    try {
      if (auto message = wire::decode_from_worker(bytes)) {
        std::visit([this](auto& body) { receive(std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      give_up({fmt::format("its worker sent nonsense: {}", error.what())});
    }
  }

  void handle(load_deadline /*tick*/) {
    if (!has_loaded_) {
      give_up({fmt::format("its worker did not load within {} minutes", load_timeout.count())});
    }
  }

  /// The agent sees the process end, and can say why.
  void handle_down(const caf::down_msg& /*down*/) { self_->quit(); }

private:
  struct parties {
    dispatch_client client;
    accepts<attempt_finished> router;
  };

  void receive(wire::hello /*message*/) {
    worker_ = caf::actor_cast<frame_receiver>(self_->current_sender());
    self_->monitor(worker_);
    write(wire::load_model{settings_.spec});
  }

  void receive(wire::model_loaded message) {
    has_loaded_ = true;
    numerics_id_ = message.facts.numerics_id;
    report(cluster::worker_loaded{std::move(message.facts)});
  }

  void receive(wire::load_failed message) {
    give_up({std::move(message.error), message.is_permanent});
  }

  void receive(wire::step_report message) {
    // The step count alone is not worth a message on every step.
    last_load_.steps = message.load.steps;
    if (message.load != last_load_) {
      last_load_ = message.load;
      report(cluster::worker_load_changed{message.load});
    }
    deliver(std::move(message.updates));
  }

  void receive(wire::receipt message) { bytes_read_ = message.bytes_read; }

  void receive(wire::leaving /*message*/) {
    is_leaving_ = true;
    report(cluster::worker_leaving{});
    leave_if_idle();
  }

  void deliver(std::vector<engine::sequence_update> updates) {
    std::map<dispatch_client, step_output> outputs;
    std::vector<cluster::attempt_id> with_an_end;
    for (engine::sequence_update& update : updates) {
      auto addressed = table_.deliver(std::move(update));
      if (!addressed) {
        continue;
      }
      if (addressed->update.end) {
        with_an_end.push_back(addressed->attempt);
      }
      step_output& output = outputs[parties_.at(addressed->attempt).client];
      output.updates.push_back(std::move(*addressed));
    }
    for (auto& [client, output] : outputs) {
      self_->send(client, std::move(output));
    }
    for (const cluster::attempt_id attempt : with_an_end) {
      finish_if_over(attempt);
    }
    leave_if_idle();
  }

  void refuse(const std::vector<engine::sequence_id>& ids) {
    const engine::sequence_end refusal{
        engine::finish_reason::overloaded,
        fmt::format("replica {} has more than {} MiB of requests unread; try again shortly",
                    to_string(settings_.replica), max_unread_bytes >> 20U)};
    std::vector<engine::sequence_update> updates;
    updates.reserve(ids.size());
    for (const engine::sequence_id id : ids) {
      updates.push_back({.id = id, .end = refusal});
    }
    deliver(std::move(updates));
  }

  void finish_if_over(cluster::attempt_id attempt) {
    const auto found = parties_.find(attempt);
    if (found != parties_.end() && !table_.holds(attempt)) {
      self_->send(found->second.router, attempt_finished{attempt});
      parties_.erase(found);
    }
  }

  void leave_if_idle() {
    if (is_leaving_ && parties_.empty()) {
      give_up({"its worker was told to stop"});
    }
  }

  void give_up(cluster::worker_ended why) {
    report(std::move(why));
    self_->quit();
  }

  void write(const wire::to_worker& message) {
    wire::frame bytes = wire::encode(message);
    bytes_written_ += bytes.size();
    self_->send(worker_, std::move(bytes));
  }

  void report(cluster::replica_event event) {
    self_->send(settings_.agent, worker_report{settings_.replica, std::move(event)});
  }

  self_type::pointer self_;
  worker_link_settings settings_;
  frame_receiver worker_;
  cluster::sequence_table table_;
  std::map<cluster::attempt_id, parties> parties_;
  std::string numerics_id_;
  engine::replica_load last_load_;
  std::uint64_t bytes_written_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool has_loaded_ = false;
  bool is_leaving_ = false;
};

} // namespace

local_worker_link spawn_worker_link(caf::actor_system& system, worker_link_settings settings) {
  return spawn_actor<self_type, worker_link>(system, std::move(settings));
}

} // namespace troupe::actors

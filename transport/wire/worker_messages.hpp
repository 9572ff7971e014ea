#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/types/engine_report.hpp"
#include "transport/wire/frame.hpp"

// What a node and its worker say to each other. The link keeps order and loses nothing while both
// live, so no message is ever sent again.

namespace troupe::transport::wire {

/// Answers `hello`. The worker replies with `model_loaded` or `load_failed`.
struct load_model {
  engine::replica_spec spec;
};

struct numbered_sequence {
  engine::sequence_id id{};
  engine::sequence_request request;
};

/// Only after `model_loaded`. Output comes in `step_report`s.
struct submit_sequences {
  std::vector<numbered_sequence> sequences;
};

struct cancel_sequences {
  std::vector<engine::sequence_id> ids;
};

/// Only after `model_loaded`. The engine does a little work for it, whatever else waits, and a
/// `step_report` ends a sequence of this id.
struct submit_probe {
  engine::sequence_id id{};
};

/// Only after `model_loaded`. The worker replies with `pulse_report` at once, even during a step.
struct take_pulse {};

/// Only a rank gets this or `lose_peer` before `model_loaded`. Answers leave in `step_report`s.
struct deliver_letter {
  engine::addressed_letter mail;
};

struct lose_peer {
  engine::kv_peer peer;
};

/// To a follower, which asks its rank 0 to finish the replica's sequences and end.
struct take_leave {};

using to_worker = std::variant<load_model, submit_sequences, cancel_sequences, submit_probe,
                               take_pulse, deliver_letter, lose_peer, take_leave>;

/// The worker's first message.
struct hello {};

struct model_loaded {
  engine::replica_facts facts;
};

/// A rank also sends it later, when it loses another. The worker then waits to be ended, so that
/// its exit cannot overtake this message.
struct load_failed {
  std::string error;
  bool is_permanent = false;
  bool is_device_fault = false;
};

using step_report = engine::engine_report;

struct pulse_report {
  engine::engine_pulse pulse;
};

/// Sent now and then, so that the node can bound what it has written and the worker has not read.
struct receipt {
  /// The size of all frames so far.
  std::uint64_t bytes_read = 0;
};

/// The worker got a signal to stop. The node ends it once its sequences have finished.
struct leaving {};

using from_worker =
    std::variant<hello, model_loaded, load_failed, step_report, pulse_report, receipt, leaving>;

frame encode(const to_worker& message);
frame encode(const from_worker& message);

/// Absent: a kind of message that a later release has added. Both throw `wire_error`.
std::optional<to_worker> decode_to_worker(const frame& bytes);
std::optional<from_worker> decode_from_worker(const frame& bytes);

} // namespace troupe::transport::wire

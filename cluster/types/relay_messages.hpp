#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/dispatch.hpp"

// What the relays of two nodes say to each other. The origin is the node whose ingress took a
// request, and the host is the node whose replica runs it.

namespace troupe::cluster {

/// Numbers the frames that go one way in a session, so that none can be lost unnoticed.
struct session_stamp {
  /// The origin chooses it, and never uses it again.
  std::uint64_t session = 0;
  /// From 0.
  std::uint64_t serial = 0;
  /// The sender has let go of the session and of all its attempts. This is never answered.
  bool is_last = false;

  bool operator==(const session_stamp&) const = default;
};

struct relayed_work {
  attempt_id attempt;
  replica_id replica;
  /// The origin's view may be so old that the id has passed to a replica of another model.
  std::string model;
  std::vector<engine::sequence_request> sequences;
  bool alone = false;

  bool operator==(const relayed_work&) const = default;
};

struct relayed_cancel {
  attempt_id attempt;
  /// Absent: all of them.
  std::optional<std::uint32_t> sequence;

  bool operator==(const relayed_cancel&) const = default;
};

/// With neither work nor a cancellation, it is a heartbeat.
struct origin_frame {
  session_stamp stamp;
  std::optional<relayed_work> work;
  std::optional<relayed_cancel> cancel;

  bool operator==(const origin_frame&) const = default;
};

struct relayed_placement {
  attempt_id attempt;
  replica_id replica;
  std::string numerics_id;

  bool operator==(const relayed_placement&) const = default;
};

/// All that has happened on a host to one origin's attempts since the last report. Each attempt's
/// story is told in the order of the fields.
struct host_report {
  std::vector<relayed_placement> placed;
  std::vector<attempt_update> updates;
  std::vector<attempt_id> finished;
  std::vector<attempt_loss> losses;

  bool operator==(const host_report&) const = default;
};

/// With an empty report, it is a heartbeat.
struct host_frame {
  session_stamp stamp;
  host_report report;
  /// Of the origin's frames in this session.
  std::uint64_t frames_read = 0;

  bool operator==(const host_frame&) const = default;
};

/// The inputs that the sender's ingress has blamed. It is repeated, and belongs to no session.
struct quarantine_list {
  std::vector<quarantined_input> inputs;

  bool operator==(const quarantine_list&) const = default;
};

using relay_message = std::variant<origin_frame, host_frame, quarantine_list>;

} // namespace troupe::cluster

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "engine/types/request_error.hpp"
#include "transport/http/reply.hpp"

namespace troupe::actors {

class request_scribe;

/// What an update has done to a request.
struct delivery {
  /// New ones that the client has had, and that a later attempt would not compute again.
  std::size_t tokens = 0;
  /// The sequence has ended here, and its replica does not know.
  bool stops_sequence = false;
  bool is_answered = false;
};

/// The part of a running request that depends on its kind: what replicas are asked, and what its
/// client and its tenant's account are told. It ends once: answered, failed or cancelled.
class exchange {
public:
  exchange() = default;
  exchange(const exchange&) = delete;
  exchange& operator=(const exchange&) = delete;
  virtual ~exchange() = default;

  /// What is left to do. Updates number their sequences by the latest of these.
  virtual std::vector<engine::sequence_request> begin_attempt() = 0;
  /// The same, for a move that may come to nothing. Empty: it has no blocks to move.
  [[nodiscard]] virtual std::vector<engine::sequence_request> remainders() const { return {}; }
  /// Otherwise the client has had output that another attempt would not continue.
  [[nodiscard]] virtual bool can_resume() const { return true; }

  virtual void placed(const cluster::replica_id& replica) = 0;
  /// Throws `engine::request_error`, which is to be passed to `fail`.
  virtual delivery deliver(std::uint32_t sequence, const engine::sequence_update& update) = 0;
  virtual void fail(const engine::request_error& error) = 0;
  /// Its client has left.
  virtual void cancel() = 0;

  /// Null if it has no client of its own.
  [[nodiscard]] virtual transport::http::reply* reply() const = 0;
};

/// A request that is ready to run.
struct accepted_request {
  cluster::request_id id{};
  std::string endpoint;
  /// Those of the endpoint when its input was read.
  std::string model;
  std::uint64_t revision = 0;
  cluster::request_claim claim;
  std::unique_ptr<exchange> work;
  /// If it fails before any output, it is started over, on its endpoint's other revision.
  bool can_switch = false;
  /// For how long it may go without output. Absent: `max_silence`.
  std::optional<std::chrono::milliseconds> patience;
  /// Null unless it is traced or logged.
  std::shared_ptr<request_scribe> scribe;
};

} // namespace troupe::actors

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "actors/ingress/exchange.hpp"
#include "actors/ingress/waiting_room.hpp"
#include "cluster/routing/suspicion.hpp"
#include "cluster/types/dispatch.hpp"
#include "cluster/types/time.hpp"

namespace troupe::actors {

/// For how long a request that lost its replica goes on asking for room on another.
inline constexpr std::chrono::seconds resume_time{60};
/// Before asking again, when a request that lost its replica finds no room.
inline constexpr std::chrono::milliseconds resume_pause{250};
/// Of a job that replicas fail through no fault of its input.
inline constexpr std::uint32_t most_job_tries = 3;
/// Without any output, over all attempts and the time in queues.
inline constexpr std::chrono::minutes max_silence{10};

struct run_order {
  cluster::attempt_id attempt;
  std::string endpoint;
  std::vector<engine::sequence_request> sequences;
  bool alone = false;
  cluster::route_wishes wishes;
};

struct cancel_order {
  cluster::attempt_id attempt;
  /// Absent: all of them.
  std::optional<std::uint32_t> sequence;
};

struct blame_order {
  cluster::request_id request{};
  std::string endpoint;
  cluster::input_fingerprint input{};
  std::string detail;
};

using router_order = std::variant<run_order, cancel_order, blame_order>;

/// Sees each running request through to exactly one ending, on as many replicas as that takes.
/// Events and the time go in; answers go to the clients, and orders for the router come out.
///
/// A stream moves in two attempts. A precopy takes room and blocks on another replica while the
/// stream runs on. Then the stream is resumed there, and fetches the little that it has made
/// meanwhile. If the precopy fails, the stream stays where it is.
class stream_table {
public:
  using time_point = cluster::time_point;

  void start(accepted_request request, time_point now);
  void placed(cluster::attempt_id attempt, const cluster::replica_id& replica,
              std::string numerics_id);
  void output(std::span<const cluster::attempt_update> updates, time_point now);
  void failed(cluster::attempt_id attempt, cluster::dispatch_failure reason,
              const std::string& detail, time_point now,
              std::optional<std::chrono::milliseconds> retry_after = std::nullopt);
  void move(cluster::attempt_id attempt, const cluster::replica_location& from);
  void client_left(cluster::request_id id);
  /// The router has ended, and every attempt with it.
  void lose_router(time_point now);

  /// When `expire` may next have something to do.
  [[nodiscard]] std::optional<time_point> next_deadline() const;
  void expire(time_point now);

  /// In the order in which they must be sent.
  std::vector<router_order> take_orders();

  [[nodiscard]] std::size_t size() const { return streams_.size(); }

private:
  enum class stage : std::uint8_t { routing, placed, pausing };

  struct precopy {
    cluster::attempt_id attempt;
    cluster::replica_location from;
    /// Once it is placed.
    std::optional<cluster::replica_id> to;
    std::size_t unfinished = 0;
  };

  struct stream {
    accepted_request request;
    cluster::attempt_id attempt;
    /// The highest number that an attempt has had.
    std::uint32_t attempts = 0;
    std::optional<precopy> copy;
    /// It keeps its blocks until the attempt has fetched them.
    std::optional<cluster::attempt_id> superseded;
    /// Sequences of the attempt that have yet to.
    std::size_t fetching = 0;
    stage at = stage::routing;
    /// Until it is first placed.
    std::optional<waiting_room::seat> seat;
    cluster::route_wishes wishes;
    /// Of the attempt.
    std::size_t sequences = 0;
    /// The attempt's replica.
    cluster::replica_id replica;
    std::string numerics_id;
    /// Its start, or its latest output.
    time_point quiet_since;
    time_point paused_until;
    /// Present from the loss of a replica until the next output.
    std::optional<time_point> lost_at;
    cluster::suspicion suspicion;
    /// Attempts that have ended in `failed`.
    std::uint32_t failures = 0;
    /// Its key in `checks_`: never later than its deadline. Output leaves it where it is.
    time_point check_at;
  };

  /// Null if that attempt is over.
  stream* find(cluster::attempt_id attempt);
  stream* find_copied(cluster::attempt_id attempt);
  /// With `moved`, it takes over from the current attempt.
  void run(stream& entry, const std::optional<precopy>& moved = std::nullopt);
  void copied(stream& entry, const engine::sequence_update& update, time_point now);
  /// Cancels the attempts that only serve a move.
  void end_move(stream& entry);
  /// It fails with `fault` if its engine cannot continue.
  void resume(stream& entry, time_point now,
              engine::request_fault fault = engine::request_fault::unavailable);
  void try_again(stream& entry, const std::string& detail, time_point now);
  void pause(stream& entry, time_point now);
  void blame(stream& entry, const std::string& detail);
  void schedule_check(stream& entry);
  static time_point deadline_of(const stream& entry);
  void deliver(stream& entry, const cluster::attempt_update& news, time_point now);
  void turned_away(stream& entry, const engine::request_error& why, time_point now);
  void fail(stream& entry, const engine::request_error& why);
  void remove(stream& entry);

  std::unordered_map<cluster::request_id, stream> streams_;
  std::set<std::pair<time_point, cluster::request_id>> checks_;
  waiting_room waiting_;
  std::vector<router_order> orders_;
};

} // namespace troupe::actors

#pragma once

#include <functional>

#include "engine/types/engine_report.hpp"

namespace troupe::engine {

/// Called on the engine's own threads, with one report at a time.
using report_listener = std::function<void(engine_report)>;

/// What a worker runs, whatever the runtime. No call blocks, and all results come as reports.
class replica_engine {
public:
  replica_engine() = default;
  replica_engine(const replica_engine&) = delete;
  replica_engine& operator=(const replica_engine&) = delete;
  virtual ~replica_engine() = default;

  [[nodiscard]] virtual const replica_facts& facts() const = 0;
  virtual void submit(sequence_id id, sequence_request request) = 0;
  /// Follows the sequences that came together. An engine may leave them lying until then.
  virtual void flush() {}
  virtual void cancel(sequence_id id) = 0;
  /// Does a little real work ahead of all that waits, and then ends a sequence of this id.
  virtual void probe(sequence_id id) = 0;
  [[nodiscard]] virtual engine_pulse pulse() const = 0;

  // Only an engine with KV blocks has peers.
  // NOLINTBEGIN(performance-unnecessary-value-param): that engine keeps what it is given.
  virtual void deliver(addressed_letter /*mail*/) {}
  virtual void lose(kv_peer /*peer*/) {}
  // NOLINTEND(performance-unnecessary-value-param)
};

} // namespace troupe::engine

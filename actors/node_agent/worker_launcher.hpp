#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "actors/framework/process_link.hpp"
#include "cluster/types/ids.hpp"
#include "engine/types/replica.hpp"
#include "transport/process/child_process.hpp"
#include "transport/process/vitals.hpp"

namespace troupe::actors {

/// Tells a worker process the id of its replica.
inline constexpr const char* replica_variable = "TROUPE_REPLICA";

/// Tells a spare worker what to get ready: `onnx`, a Python interpreter's path, or `nothing`.
inline constexpr const char* spare_variable = "TROUPE_SPARE";

struct launch_request;

/// A worker's process, or what plays one. It ends with this object. Any thread may call it.
class launched_worker {
public:
  launched_worker() = default;
  launched_worker(const launched_worker&) = delete;
  launched_worker& operator=(const launched_worker&) = delete;
  virtual ~launched_worker() = default;

  [[nodiscard]] virtual std::int32_t pid() const = 0;
  [[nodiscard]] virtual cluster::process_vitals vitals(transport::vitals_depth depth) const = 0;
  /// Safe to repeat, and after its exit.
  virtual void kill() = 0;

  /// Makes a spare the worker that `request` asks for. Returns false if it has ended.
  [[nodiscard]] virtual bool adopt(const launch_request& /*request*/) { return false; }

  /// How it is confined, in words to follow "started". Empty if it is not.
  [[nodiscard]] virtual std::string terms() const { return {}; }
  /// Present if it has been killed for passing its grant: one line for the user.
  [[nodiscard]] virtual std::optional<std::string> overrun() const { return std::nullopt; }
};

struct launch_request {
  cluster::replica_id replica;
  std::map<std::string, std::string> env;
  /// The worker is to greet it, and speak `transport/wire/worker_messages.hpp` with it.
  /// Null for a spare, which waits to be adopted.
  frame_receiver link;
  /// Any thread may call these.
  transport::child_process::output_listener on_output;
  transport::child_process::exit_listener on_exit;
  engine::replica_spec spec;
};

/// Throws `std::system_error`.
using worker_launcher = std::function<std::unique_ptr<launched_worker>(launch_request)>;

/// Runs `command`, which must call `run_worker_process`. What it prints also goes to this process's
/// log. A worker that runs code other than ours is confined to its grant, and kept from
/// the command's `withheld_paths`.
worker_launcher process_launcher(transport::child_command command);

} // namespace troupe::actors

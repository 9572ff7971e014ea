#include "actors/node_supervisor/node_process.hpp"

#include <algorithm>
#include <stdexcept>

#include "actors/framework/runtime.hpp"
#include "actors/node_supervisor/node_supervisor.hpp"
#include "engine/machine/machine.hpp"
#include "transport/process/stop_signals.hpp"

namespace troupe::actors {
namespace {

/// With one thread, a step's output passes through all actors on a single wake-up.
std::uint32_t scheduler_threads() {
  constexpr std::uint32_t cores_per_thread = 16;
  return std::clamp(engine::usable_cores() / cores_per_thread, 1U, 4U);
}

} // namespace

void run_node_process(node_settings settings) {
  const transport::stop_signals signals;
  std::optional<std::string> error = "the node's supervisor failed";
  {
    runtime actors(scheduler_threads());
    const node_supervisor_actor supervisor = spawn_node_supervisor(
        actors.system(), {std::move(settings),
                          [&error](std::optional<std::string> why) { error = std::move(why); }});
    supervisor->attach_functor([&signals] { signals.finish(); });
    while (signals.wait()) {
      caf::anon_send(supervisor, stop_node{});
    }
  }
  if (error) {
    throw std::runtime_error(*error);
  }
}

} // namespace troupe::actors

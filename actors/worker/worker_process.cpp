#include "actors/worker/worker_process.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <stdexcept>

#include "actors/framework/process_link.hpp"
#include "actors/framework/runtime.hpp"
#include "actors/worker/worker.hpp"
#include "transport/process/child_process.hpp"
#include "transport/process/stop_signals.hpp"

namespace troupe::actors {
namespace {

transport::file_descriptor inherited_link() {
  struct stat status {};
  if (::fstat(transport::inherited_link_descriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    throw std::runtime_error("only a node can start a worker; use `troupe serve`");
  }
  return transport::file_descriptor(transport::inherited_link_descriptor);
}

} // namespace

void run_worker_process() {
  transport::file_descriptor socket = inherited_link();
  ::prctl(PR_SET_NAME, "troupe-worker");
  const transport::stop_signals signals;
  runtime actors(1);

  const worker_actor host =
      spawn_worker(actors.system(), connect_on_socket(actors.system(), std::move(socket)));
  host->attach_functor([&signals] { signals.finish(); });
  // A service manager signals every process of a service at once, and streams must still finish.
  while (signals.wait()) {
    caf::anon_send(host, leave_service{});
  }
}

} // namespace troupe::actors

#include "actors/worker/worker_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "actors/framework/process_link.hpp"
#include "actors/framework/runtime.hpp"
#include "actors/node_agent/worker_launcher.hpp"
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

/// Absent unless this is a spare. Its model's own code is not to know the difference.
std::optional<std::string> take_spare_wish() {
  const char* value = std::getenv(spare_variable);
  auto wish = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  ::unsetenv(spare_variable);
  return wish;
}

/// The node speaks first, once it has a replica for this worker.
void await_adoption(const transport::file_descriptor& socket) {
  pollfd link{.fd = socket.get(), .events = POLLIN};
  while (::poll(&link, 1, -1) < 0 && errno == EINTR) {
  }
}

} // namespace

void run_worker_process() {
  transport::file_descriptor socket = inherited_link();
  ::prctl(PR_SET_NAME, "troupe-worker");
  const std::optional<std::string> spare_wish = take_spare_wish();
  const transport::stop_signals signals;
  runtime actors(1);
  head_start ahead;
  if (spare_wish) {
    ahead = get_ready(*spare_wish);
    await_adoption(socket);
  }

  const worker_actor host = spawn_worker(
      actors.system(), connect_on_socket(actors.system(), std::move(socket)), std::move(ahead));
  host->attach_functor([&signals] { signals.finish(); });
  // A service manager signals every process of a service at once, and streams must still finish.
  while (signals.wait()) {
    caf::anon_send(host, leave_service{});
  }
}

} // namespace troupe::actors

#pragma once

namespace troupe::actors {

/// Runs this process as a worker of the node that started it, until the link between them ends.
/// Throws `std::runtime_error` if no node started it.
void run_worker_process();

} // namespace troupe::actors

#include "transport/process/vitals.hpp"

#include <unistd.h>

#include <filesystem>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

void count_threads(const std::filesystem::path& process, cluster::process_vitals& vitals) {
  std::error_code error;
  for (std::filesystem::directory_iterator thread(process / "task", error), end;
       !error && thread != end; thread.increment(error)) {
    const char state = read_task_status(thread->path()).value_or(task_status{}).state;
    vitals.active_threads += state == 'R' || state == 'D' ? 1 : 0;
    vitals.blocked_threads += state == 'D' ? 1 : 0;
  }
}

} // namespace

cluster::process_vitals read_vitals(std::int32_t pid, vitals_depth depth) {
  const std::filesystem::path process = proc_folder(pid);
  const task_status status = read_task_status(process).value_or(task_status{});
  const cluster::duration tick =
      cluster::duration(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  cluster::process_vitals vitals{.is_stopped = status.state == 'T' || status.state == 't',
                                 .cpu_time = tick * status.cpu_ticks};
  if (depth == vitals_depth::threads) {
    count_threads(process, vitals);
  }
  return vitals;
}

} // namespace troupe::transport

#include "actors/framework/runtime.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/policy/work_sharing.hpp>
#include <caf/scheduler/coordinator.hpp>

namespace troupe::actors {
namespace {

/// CAF's own signals under its lock, so a woken thread may take the core only to wait for that.
struct quick_sharing : caf::policy::work_sharing {
  template <class Coordinator>
  void central_enqueue(Coordinator* self, caf::resumable* job) {
    coordinator_data& shared = self->data();
    std::unique_lock lock(shared.lock);
    shared.queue.push_back(job);
    lock.unlock();
    shared.cv.notify_one();
  }
};

std::unique_ptr<caf::actor_system_config> make_config(std::uint32_t threads) {
  auto config = std::make_unique<caf::actor_system_config>();
  config->load<caf::io::middleman>();
  // Work stealing polls while idle.
  config->load<caf::scheduler::coordinator<quick_sharing>>();
  config->set("scheduler.max-threads", threads);
  // No actor with a long mailbox may hold up a heartbeat.
  config->set("scheduler.max-throughput", 64);
  // A frame is only copied out, which is quicker than waking another thread to do it.
  config->set("middleman.workers", 0);
  config->set("middleman.attach-utility-actors", true);
  config->set("logger.file-verbosity", caf::atom("quiet"));
  config->set("logger.console-verbosity", caf::atom("quiet"));
  return config;
}

} // namespace

runtime::runtime(std::uint32_t threads) : config_(make_config(threads)), system_(*config_) {}

runtime::~runtime() = default;

} // namespace troupe::actors

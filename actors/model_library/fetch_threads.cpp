#include "actors/model_library/fetch_threads.hpp"

namespace troupe::actors {

void fetch_threads::start(const cluster::fetch_order& order,
                          std::function<void(cluster::fetch_result)> done) {
  finder_.announce(order);
  const std::scoped_lock lock(mutex_);
  jobs_.remove_if([](const job& each) { return each.has_ended.load(); });
  job& next = jobs_.emplace_back();
  next.thread =
      std::jthread([this, &next, order, done = std::move(done)](const std::stop_token& stop) {
        done(finder_.run(order, stop));
        next.has_ended = true;
      });
}

} // namespace troupe::actors

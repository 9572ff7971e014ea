#include "cluster/replicas/worker_fate.hpp"

#include <source_location>
#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::cluster {

bool worker_fate::condemn(worker_ended why) {
  if (verdict_) {
    return false;
  }
  if (slowness_ && why.cause == end_cause::stopped) {
    why.error = *slowness_;
  }
  verdict_ = std::move(why);
  return true;
}

bool worker_fate::follow(const worker_exit& exit) {
  if (verdict_ && exit.overrun) {
    // It may have reported first that its child has died, which says less.
    verdict_->error = *exit.overrun;
  }
  const bool has_crashed = exit.is_own_doing || exit.overrun;
  return condemn({.error = exit.overrun.value_or("its worker " + exit.how),
                  .cause = has_crashed ? end_cause::crashed : end_cause::stopped});
}

const worker_ended& worker_fate::verdict() const {
  if (!verdict_) {
    abort_on_broken_invariant("only a settled fate has a verdict", std::source_location::current());
  }
  return *verdict_;
}

} // namespace troupe::cluster

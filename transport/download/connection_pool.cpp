#include "transport/download/connection_pool.hpp"

#include <utility>

namespace troupe::transport {

std::string connection_pool::get(const range_request& request) {
  range_getter connection = take();
  std::string destination = connection(request);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
  return destination;
}

range_getter connection_pool::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    return connect_();
  }
  range_getter connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

} // namespace troupe::transport

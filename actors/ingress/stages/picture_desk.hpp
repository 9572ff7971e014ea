#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/ingress/call.hpp"
#include "engine/vision/picture_cache.hpp"
#include "transport/pictures/picture_fetcher.hpp"

namespace troupe::actors {

/// Gets a request's pictures prepared: from the cache, or else by its endpoint's media pool. No
/// thread waits meanwhile, and no picture is decoded in this process.
class picture_desk {
public:
  struct order {
    std::shared_ptr<const served_endpoint> endpoint;
    std::vector<engine::picture> pictures;
    /// Only requests with the same one share the cache.
    std::string cache_scope;
    /// Goes on as a route would, on a thread of the desk, once all are prepared.
    std::function<void(const route_context&, call&, std::vector<engine::picture>)> then;
  };

  picture_desk();
  picture_desk(const picture_desk&) = delete;
  picture_desk& operator=(const picture_desk&) = delete;
  ~picture_desk();

  /// Any thread may call it. Throws `engine::request_error`, or else sees to the call's answer.
  void prepare(const route_context& context, const call& incoming, order wanted);

private:
  class gathering;

  engine::picture_cache cache_;
  /// Of the files that wait. A request may outlive the desk.
  std::shared_ptr<std::atomic<std::size_t>> held_bytes_;
  transport::picture_fetcher fetcher_;
  work_queue threads_;
};

} // namespace troupe::actors

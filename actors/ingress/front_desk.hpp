#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "actors/framework/work_queue.hpp"
#include "actors/ingress/endpoint_directory.hpp"
#include "actors/ingress/routes.hpp"

namespace troupe::actors {

struct credentials {
  /// Absent: inference is open to whoever can connect.
  std::optional<std::string> api_key;
  std::string admin_token;
};

/// Takes each HTTP request on the I/O thread: finds its route, checks who sent it, and runs it on a
/// thread that suits its size.
class front_desk {
public:
  front_desk(route_context context, credentials secrets, std::size_t max_body_bytes);

  void handle(transport::http::request request, std::shared_ptr<transport::http::reply> reply);
  transport::http::response refuse(const transport::http::protocol_error& why);

private:
  cluster::request_id next_id();
  void check_access(audience allowed, const transport::http::request& request) const;
  void enqueue(const route& target, transport::http::request request, call incoming);

  route_context context_;
  credentials secrets_;
  std::size_t max_body_bytes_;
  std::mt19937_64 random_;
  std::uint64_t last_id_;
  /// Apart, so that no ordinary request waits behind a huge one.
  work_queue small_bodies_;
  work_queue large_bodies_;
};

} // namespace troupe::actors

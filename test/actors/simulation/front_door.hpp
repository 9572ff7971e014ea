#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "actors/admin_desk/protocol.hpp"
#include "actors/ingress/ingress.hpp"
#include "actors/ingress/stream_table.hpp"

namespace troupe::test::simulation {

/// How clients and operators reach one node's ingress. It is open for as long as an ingress actor
/// runs.
struct front_door {
  std::function<void(actors::accepted_request)> submit;
  std::function<void(cluster::request_id)> hang_up;
  std::function<void(actors::run_command)> command;
  bool is_open = false;
  std::size_t streams = 0;
  std::shared_ptr<const cluster::cluster_view> view;

  [[nodiscard]] bool takes_requests() const { return is_open && view && !view->own().is_stopping; }
};

/// The stand-in for `spawn_ingress`: the real stream table, with `door` in place of HTTP.
actors::ingress_actor spawn_doorman(caf::actor_system& system, actors::ingress_settings settings,
                                    front_door& door);

} // namespace troupe::test::simulation

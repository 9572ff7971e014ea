#include "test/actors/simulation/front_door.hpp"

#include <utility>

#include "actors/framework/alarm_clock.hpp"
#include "actors/framework/spawn.hpp"
#include "actors/framework/watched_address.hpp"

namespace troupe::test::simulation {

struct client_came {
  std::shared_ptr<actors::accepted_request> request;
};

struct client_went {
  cluster::request_id request{};
};

struct streams_due {};

} // namespace troupe::test::simulation

TROUPE_LOCAL_MESSAGE(troupe::test::simulation::client_came)
TROUPE_LOCAL_MESSAGE(troupe::test::simulation::client_went)
TROUPE_LOCAL_MESSAGE(troupe::test::simulation::streams_due)

namespace troupe::test::simulation {
namespace {

class doorman {
public:
  using handle_type =
      actors::ingress_actor::extend_with<actors::accepts<client_came, client_went, streams_due>>;

  struct wiring {
    actors::ingress_settings node;
    front_door& door;
  };

  doorman(handle_type::pointer self, const wiring& given)
      : self_(self), door_(given.door), router_(given.node.router), parent_(given.node.parent) {
    const handle_type own(self);
    door_.submit = [own](actors::accepted_request request) {
      caf::anon_send(own,
                     client_came{std::make_shared<actors::accepted_request>(std::move(request))});
    };
    door_.hang_up = [own](cluster::request_id id) { caf::anon_send(own, client_went{id}); };
    door_.command = [desk = given.node.admin_desk](actors::run_command order) {
      desk.send(std::move(order));
    };
    door_.is_open = true;
  }
  doorman(const doorman&) = delete;
  doorman& operator=(const doorman&) = delete;

  ~doorman() { door_ = {}; }

  void handle(const actors::dispatch_placed& news) {
    streams_.placed(news.attempt, news.replica, news.numerics_id);
    act();
  }

  void handle(const actors::step_output& news) {
    if (router_.get()) {
      self_->send(router_.get(), actors::dispatch_progress{cluster::progress_in(news.updates)});
    }
    streams_.output(news.updates, now());
    act();
  }

  void handle(const actors::dispatch_failed& news) {
    streams_.failed(news.attempt, news.reason, news.detail, now());
    act();
  }

  void handle(const actors::dispatch_should_move& news) {
    streams_.move(news.attempt, news.from);
    act();
  }

  void handle(const client_came& news) {
    streams_.start(std::move(*news.request), now());
    act();
  }

  void handle(client_went news) {
    streams_.client_left(news.request);
    act();
  }

  void handle(streams_due /*tick*/) {
    alarm_.rang();
    streams_.expire(now());
    act();
  }

  void handle(actors::view_changed news) {
    door_.view = std::move(news.view);
    router_.refresh(self_);
    act();
  }

  void handle_down(const caf::down_msg& down) {
    if (router_.has_ended(down)) {
      streams_.lose_router(now());
      act();
    }
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void act() {
    if (router_.get()) {
      for (actors::router_order& order : streams_.take_orders()) {
        std::visit([this](auto& details) { carry_out(std::move(details)); }, order);
      }
    }
    alarm_.set(self_, streams_.next_deadline());
    door_.streams = streams_.size();
    const bool is_draining = door_.view && door_.view->own().is_stopping;
    if (is_draining && door_.streams == 0 && !std::exchange(has_drained_, true)) {
      parent_.send(actors::ingress_drained{});
    }
  }

  void carry_out(actors::run_order order) {
    self_->send(router_.get(), actors::dispatch{order.attempt, std::move(order.endpoint),
                                                std::move(order.sequences), handle_type(self_),
                                                order.alone, std::move(order.wishes)});
  }

  void carry_out(actors::cancel_order order) {
    self_->send(router_.get(), actors::cancel_dispatch{order.attempt, order.sequence});
  }

  void carry_out(actors::blame_order order) {
    self_->send(router_.get(), actors::blame_input{order.request, std::move(order.endpoint),
                                                   order.input, std::move(order.detail)});
  }

  handle_type::pointer self_;
  front_door& door_;
  actors::watched_address<actors::dispatcher> router_;
  actors::address<actors::ingress_parent> parent_;
  actors::stream_table streams_;
  actors::alarm_clock<streams_due> alarm_;
  bool has_drained_ = false;
};

} // namespace

actors::ingress_actor spawn_doorman(caf::actor_system& system, actors::ingress_settings settings,
                                    front_door& door) {
  return actors::spawn_actor<doorman::handle_type, doorman>(
      system, doorman::wiring{std::move(settings), door});
}

} // namespace troupe::test::simulation

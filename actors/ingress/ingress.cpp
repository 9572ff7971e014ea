#include "actors/ingress/ingress.hpp"

#include <algorithm>
#include <utility>

#include "actors/framework/alarm_clock.hpp"
#include "actors/framework/spawn.hpp"
#include "actors/framework/watched_address.hpp"
#include "actors/ingress/endpoint_opener.hpp"
#include "actors/ingress/front_desk.hpp"
#include "actors/ingress/stages/picture_desk.hpp"
#include "actors/ingress/stream_table.hpp"
#include "actors/recorder/recorder.hpp"
#include "engine/types/invariant.hpp"
#include "transport/http/doorbell.hpp"
#include "transport/http/server.hpp"

// What the ingress's own threads and timer tell it.
namespace troupe::actors::ingress_news {

struct requests_accepted {
  /// Shared only because a message must be copyable.
  std::shared_ptr<request_intake::group> requests;
};

struct client_left {
  cluster::request_id request{};
};

struct deadline_reached {};

struct endpoint_loaded {
  endpoint_view wanted;
  /// Null if it could not be.
  std::shared_ptr<const served_endpoint> endpoint;
  std::string error;
};

struct command_answered {
  std::function<void(cluster::admin_outcome)> answer;
  cluster::admin_outcome outcome;
};

} // namespace troupe::actors::ingress_news

TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_news::command_answered)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_news::requests_accepted)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_news::client_left)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_news::deadline_reached)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_news::endpoint_loaded)

namespace troupe::actors {
namespace {

namespace http = transport::http;
using ingress_news::client_left;
using ingress_news::command_answered;
using ingress_news::deadline_reached;
using ingress_news::endpoint_loaded;
using ingress_news::requests_accepted;

using whole_interface = ingress_actor::extend_with<
    accepts<command_answered, requests_accepted, client_left, deadline_reached, endpoint_loaded>>;

constexpr std::size_t large_reply_bytes = 256UL << 20U;

class ingress {
public:
  ingress(whole_interface::pointer self, const ingress_settings& settings)
      : self_(self),
        router_(settings.router),
        parent_(settings.parent),
        membership_(settings.membership),
        books_(settings.books),
        opener_(directory_, now()),
        intake_(starter(), recaller()),
        loader_({.thread_name = "troupe-load"}),
        large_replies_({.thread_name = "troupe-reply", .capacity_bytes = large_reply_bytes}),
        desk_({directory_,
               intake_,
               {books_, &books_->meter()},
               large_replies_,
               pictures_,
               books_->metrics().stages()},
              {settings.cluster, settings.events, submitter(settings.admin_desk), settings.shards,
               settings.accounts, books_},
              settings.secrets, *books_, trials_, http::limits().body_bytes, settings.cors_origins),
        server_(settings.listener->socket.get(),
                service(settings.admin_listener ? port_use::inference : port_use::both), {},
                settings.https) {
    if (settings.admin_listener) {
      admin_server_.emplace(settings.admin_listener->socket.get(), service(port_use::admin),
                            http::limits(), settings.https);
    }
  }

  void handle(const dispatch_placed& news) {
    streams_.placed(news.attempt, news.replica, news.numerics_id);
    act();
  }

  void handle(const step_output& news) {
    // First, so that a client that has its answer finds it counted.
    for (const cluster::attempt_update& each : news.updates) {
      if (each.update.fetched) {
        books_->metrics().kv().count(*each.update.fetched);
      }
    }
    const auto is_of_job = [](const auto& each) { return each.update.output.has_value(); };
    if (router_.get() && !std::ranges::all_of(news.updates, is_of_job)) {
      self_->send(router_.get(), dispatch_progress{cluster::progress_in(news.updates)});
    }
    const http::doorbell::muffler together;
    streams_.output(news.updates, now());
    act();
  }

  void handle(const dispatch_failed& news) {
    streams_.failed(news.attempt, news.reason, news.detail, now(), news.retry_after);
    act();
  }

  void handle(const dispatch_should_move& news) {
    streams_.move(news.attempt, news.from);
    act();
  }

  void handle(const requests_accepted& news) {
    const cluster::time_point time = now();
    for (accepted_request& request : *news.requests) {
      if (http::reply* reply = request.work->reply()) {
        reply->on_abandoned(
            [self = own_handle(), id = request.id] { caf::anon_send(self, client_left{id}); });
      }
      streams_.start(std::move(request), time);
    }
    act();
  }

  void handle(client_left news) {
    streams_.client_left(news.request);
    act();
  }

  void handle(deadline_reached /*tick*/) {
    alarm_.rang();
    streams_.expire(now());
    act();
  }

  void handle(view_changed news) {
    // First, so that no tenant's key works before its limits do.
    books_->meter().with([&](cluster::meter& meter, cluster::time_point time) {
      meter.follow(*news.view, time, unix_time_now());
    });
    books_->stories().log().follow(news.view->desired());
    directory_.set_view(std::move(news.view));
    follow_view();
    router_.refresh(self_);
    act();
  }

  void handle(endpoint_loaded news) {
    if (news.endpoint) {
      opener_.loaded(std::move(news.endpoint));
    } else {
      opener_.refused(news.wanted, news.error, now());
      parent_.send(endpoint_refused{news.wanted.name, news.error});
    }
    follow_view();
  }

  static void handle(command_answered news) { news.answer(std::move(news.outcome)); }

  void handle_down(const caf::down_msg& down) {
    if (router_.has_ended(down)) {
      streams_.lose_router(now());
      act();
    }
  }

private:
  void follow_view() {
    const std::shared_ptr<const cluster::cluster_view> view = directory_.view();
    for (const endpoint_view& wanted : opener_.follow(*view, now())) {
      load(wanted);
    }
    tell_of_trials(*view);
    if (view->own().is_stopping && directory_.phase() != ingress_phase::draining) {
      directory_.advance(ingress_phase::draining);
      server_.drain([parent = parent_] { parent.send(ingress_drained{}); });
    }
    if (directory_.phase() == ingress_phase::starting && opener_.has_started(*view, now())) {
      directory_.advance(ingress_phase::ready);
      parent_.send(ingress_ready{view});
    }
  }

  /// Each report makes a view, so counts alone are told only now and then.
  void tell_of_trials(const cluster::cluster_view& view) {
    constexpr std::chrono::milliseconds interval{250};
    std::vector<cluster::revision_trial> trials = opener_.trials(view);
    trials_.fill_in(trials);
    const std::vector<cluster::revision_trial>& told = view.own().trials;
    const auto is_loading = &cluster::revision_trial::is_loading;
    if (trials != told &&
        (now() >= next_trials_ || !std::ranges::equal(trials, told, {}, is_loading, is_loading))) {
      next_trials_ = now() + interval;
      membership_.send(report_trials{std::move(trials)});
    }
  }

  void load(const endpoint_view& wanted) {
    const bool queued = loader_.try_push(0, [self = own_handle(), wanted] {
      try {
        caf::anon_send(self, endpoint_loaded{wanted, load_endpoint(wanted)});
      } catch (const std::exception& error) {
        caf::anon_send(self, endpoint_loaded{wanted, nullptr, error.what()});
      }
    });
    invariant(queued, "a job of no size always fits");
  }

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  [[nodiscard]] whole_interface own_handle() const {
    return caf::actor_cast<whole_interface>(self_);
  }

  [[nodiscard]] std::function<void(request_intake::group)> starter() const {
    return [self = own_handle()](request_intake::group requests) {
      caf::anon_send(
          self, requests_accepted{std::make_shared<request_intake::group>(std::move(requests))});
    };
  }

  [[nodiscard]] std::function<void(cluster::request_id)> recaller() const {
    return [self = own_handle()](cluster::request_id id) { caf::anon_send(self, client_left{id}); };
  }

  /// An answer goes through the mailbox, behind the view that shows the change.
  [[nodiscard]] std::function<void(run_command)> submitter(address<command_runner> desk) const {
    return [self = own_handle(), desk = std::move(desk)](run_command order) {
      order.answer = [self, answer = order.answer](cluster::admin_outcome outcome) {
        caf::anon_send(self, command_answered{answer, std::move(outcome)});
      };
      desk.send(std::move(order));
    };
  }

  http::service service(port_use port) {
    return {.handle = std::bind_front(&front_desk::handle, &desk_, port),
            .refuse = std::bind_front(&front_desk::refuse, &desk_),
            .after_burst = [this] { intake_.flush(); }};
  }

  /// Carries out what the last event decided. While the router is being restarted, orders wait.
  void act() {
    if (router_.get()) {
      for (router_order& order : streams_.take_orders()) {
        std::visit([this](auto& details) { carry_out(std::move(details)); }, order);
      }
    }
    alarm_.set(self_, streams_.next_deadline());
  }

  void carry_out(run_order order) {
    self_->send(router_.get(),
                dispatch{order.attempt, std::move(order.endpoint), std::move(order.sequences),
                         own_handle(), order.alone, std::move(order.wishes)});
  }

  void carry_out(cancel_order order) {
    self_->send(router_.get(), cancel_dispatch{order.attempt, order.sequence});
  }

  void carry_out(blame_order order) {
    self_->send(router_.get(), blame_input{order.request, std::move(order.endpoint), order.input,
                                           std::move(order.detail)});
  }

  whole_interface::pointer self_;
  watched_address<dispatcher> router_;
  address<ingress_parent> parent_;
  address<accepts<report_trials>> membership_;
  std::shared_ptr<node_books> books_;
  trial_book trials_;
  cluster::time_point next_trials_ = cluster::time_point::min();
  endpoint_directory directory_;
  endpoint_opener opener_;
  stream_table streams_;
  alarm_clock<deadline_reached> alarm_;
  request_intake intake_;
  // These have threads that use the members above them, so they come last and end first.
  work_queue loader_;
  work_queue large_replies_;
  picture_desk pictures_;
  front_desk desk_;
  http::server server_;
  std::optional<http::server> admin_server_;
};

} // namespace

ingress_actor spawn_ingress(caf::actor_system& system, ingress_settings settings) {
  return spawn_actor<whole_interface, ingress>(system, std::move(settings));
}

} // namespace troupe::actors

#include "actors/controller/controller.hpp"

#include "actors/framework/spawn.hpp"
#include "cluster/placement/office.hpp"
#include "transport/wire/membership_messages.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::actors {
namespace {

bool fits_in_store(const cluster::desired_state& state) {
  return transport::wire::encode_state(state).size() <= transport::wire::max_state_bytes;
}

class controller {
public:
  controller(controller_actor::pointer self, controller_settings settings)
      : self_(self), settings_(std::move(settings)) {}
  controller(const controller&) = delete;
  controller& operator=(const controller&) = delete;

  ~controller() { step_down("its controller has ended"); }

  void handle(const leadership_won& news) {
    if (news.office < latest_office_) {
      return;
    }
    latest_office_ = news.office;
    step_down("it was elected anew");
    cluster::desired_state state = news.state.value_or(settings_.seed);
    state.version = news.state ? state.version : 0;
    office_.emplace(
        std::move(state),
        cluster::office::settings{settings_.keeps_room, std::ref(settings_.random), fits_in_store});
    advance();
  }

  void handle(const leadership_lost& news) {
    if (news.office == latest_office_) {
      step_down(news.reason);
      advance();
    }
  }

  void handle(state_saved news) {
    if (news.office == latest_office_) {
      decide(&cluster::office::stored);
      advance();
    }
  }

  void handle(propose_change change) {
    if (!office_) {
      change.done("this node does not lead");
      return;
    }
    office_->propose(std::move(change));
    advance();
  }

  void handle(view_changed news) {
    view_ = std::move(news.view);
    advance();
    decide(&cluster::office::govern);
  }

  void handle(scaling_advised news) {
    advice_ = std::move(news.advice);
    decide(&cluster::office::govern);
  }

private:
  void decide(void (cluster::office::*step)(const cluster::office::outlook&)) {
    if (!office_) {
      return;
    }
    if (view_) {
      ((*office_).*step)({*view_, advice_, self_->clock().now()});
    }
    perform(office_->take_effects());
  }

  void advance() {
    decide(&cluster::office::advance);
    const std::optional<std::uint64_t> term = office_ ? office_->term() : std::nullopt;
    if (view_ && view_->own().leads_in_term != term) {
      settings_.membership.send(report_leadership{term});
    }
  }

  void step_down(const std::string& reason) {
    if (!office_) {
      return;
    }
    if (office_->term()) {
      settings_.membership.send(report_leadership{});
    }
    office_->resign(reason);
    perform(office_->take_effects());
    office_.reset();
  }

  void perform(std::vector<cluster::office_effect> effects) const {
    for (cluster::office_effect& effect : effects) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(cluster::store_state effect) const {
    settings_.store.send(save_state{latest_office_, std::move(effect.state)});
  }

  void carry_out(cluster::give_order effect) const {
    settings_.network.send(
        send_to_peer{std::move(effect.node), channel::membership,
                     transport::wire::encode_membership(std::move(effect.order))});
  }

  static void carry_out(cluster::answer_proposal effect) { effect.done(std::move(effect.failure)); }

  void carry_out(cluster::event event) const {
    settings_.recorder.send(record_event{std::move(event)});
  }

  controller_actor::pointer self_;
  controller_settings settings_;
  std::shared_ptr<const cluster::cluster_view> view_;
  std::optional<cluster::scaling_advice> advice_;
  std::optional<cluster::office> office_;
  office_number latest_office_{};
};

} // namespace

controller_actor spawn_controller(caf::actor_system& system, controller_settings settings) {
  return spawn_actor<controller_actor, controller>(system, std::move(settings));
}

} // namespace troupe::actors

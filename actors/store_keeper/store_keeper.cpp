#include "actors/store_keeper/store_keeper.hpp"

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/types/time.hpp"
#include "transport/store/state_record.hpp"

namespace troupe::actors {

struct store_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::store_due)

namespace troupe::actors {
namespace {

namespace store = transport::store;

using whole_store_keeper = store_keeper_actor::extend_with<accepts<store_due>>;

constexpr std::chrono::milliseconds campaign_interval{250};
constexpr std::chrono::milliseconds renewal_interval{500};
/// After a failure that wants an operator, which also lets another controller win.
constexpr std::chrono::seconds reopen_pause{1};
/// A quorum is expected to be away for a moment while nodes start, or while etcd elects.
constexpr std::chrono::seconds quorum_grace{3};
/// Stands for that trouble, whose words change with the member that was asked last.
constexpr const char* no_quorum = "no quorum";

class store_keeper {
public:
  store_keeper(whole_store_keeper::pointer self, store_keeper_settings settings)
      : self_(self), settings_(std::move(settings)), last_worked_(now()) {
    self_->send(self_, store_due{});
  }

  void handle(store_due /*tick*/) {
    attempt([this] {
      if (office_) {
        store_->renew();
      } else {
        stand_for_election();
      }
    });
    self_->scheduled_send(self_, now() + pause(), store_due{});
  }

  void handle(const save_state& order) {
    // Otherwise `leadership_lost` has crossed it, and is the answer.
    if (office_ == order.office) {
      attempt([&] {
        store_->save(store::changes_for(order.state));
        settings_.controller.send(state_saved{order.office});
      });
    }
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  [[nodiscard]] cluster::duration pause() const {
    if (trouble_ && *trouble_ != no_quorum) {
      return reopen_pause;
    }
    return office_ ? renewal_interval : campaign_interval;
  }

  void stand_for_election() {
    if (!store_) {
      store::opened_store opened = settings_.open();
      store_ = std::move(opened.store);
      if (opened.event) {
        record(std::move(opened.event->kind), opened.event->message);
      }
    }
    if (store_->campaign()) {
      const office_number office{++*settings_.elections_won};
      settings_.controller.send(leadership_won{office, store::load_state(*store_)});
      office_ = office;
    }
  }

  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const store::store_unreachable& error) {
      leave_office(error.what());
      if (now() - last_worked_ >= quorum_grace) {
        complain(no_quorum, error.what());
      }
      return;
    } catch (const store::store_deposed& error) {
      leave_office(error.what());
      return;
    } catch (const std::exception& error) {
      leave_office(error.what());
      complain(error.what(), error.what());
      store_.reset();
      return;
    }
    last_worked_ = now();
    if (std::exchange(trouble_, std::nullopt)) {
      record("store_available", "can use the store again");
    }
  }

  void leave_office(const std::string& reason) {
    if (const auto office = std::exchange(office_, std::nullopt)) {
      settings_.controller.send(leadership_lost{*office, reason});
    }
  }

  void complain(const std::string& trouble, const std::string& words) {
    if (std::exchange(trouble_, trouble) != trouble) {
      record("store_unavailable", "has no store, and keeps trying: " + words);
    }
  }

  void record(std::string kind, const std::string& words) const {
    settings_.recorder.send(record_event{
        {std::move(kind), settings_.node, fmt::format("node {} {}", settings_.node, words)}});
  }

  whole_store_keeper::pointer self_;
  store_keeper_settings settings_;
  /// Resigns when it is destroyed.
  std::unique_ptr<store::record_store> store_;
  /// Present while it leads.
  std::optional<office_number> office_;
  cluster::time_point last_worked_;
  /// The last that was recorded, until the store works again.
  std::optional<std::string> trouble_;
};

} // namespace

store_keeper_actor spawn_store_keeper(caf::actor_system& system, store_keeper_settings settings) {
  if (!settings.store_blocks) {
    return spawn_actor<whole_store_keeper, store_keeper>(system, std::move(settings));
  }
  return spawn_actor<whole_store_keeper, store_keeper, caf::detached>(system, std::move(settings));
}

} // namespace troupe::actors

#include "cluster/routing/relay_host.hpp"

#include <fmt/core.h>

#include "cluster/routing/model_key.hpp"

namespace troupe::cluster {

void relay_host::follow(const cluster_view& view) {
  models_.clear();
  for (const replica_view& replica : view.own().replicas) {
    models_.emplace(replica.id, model_key(replica));
  }
}

void relay_host::open(const replica_id& replica) {
  open_.insert(replica);
}

void relay_host::close(const replica_id& replica, loss_kind kind, std::string_view why) {
  open_.erase(replica);
  std::map<std::string, std::vector<attempt_id>> lost;
  for (const auto& [attempt, hosted] : attempts_) {
    if (hosted.replica == replica) {
      lost[hosted.origin].push_back(attempt);
    }
  }
  std::erase_if(attempts_, [&](const auto& entry) { return entry.second.replica == replica; });
  for (auto& [origin, attempts] : lost) {
    reports_[origin].losses.push_back({std::move(attempts), kind, loss_detail(replica, why)});
  }
}

void relay_host::start(const std::string& origin, relayed_work work) {
  const auto model = models_.find(work.replica);
  if (!open_.contains(work.replica) || model == models_.end() || model->second != work.model) {
    reports_[origin].losses.push_back(
        {{work.attempt}, loss_kind::replica, loss_detail(work.replica, "it is not ready")});
  } else if (attempts_.try_emplace(work.attempt, hosted_attempt{origin, work.replica}).second) {
    effects_.emplace_back(start_work{std::move(work), origin == node_});
  }
}

void relay_host::cancel(const relayed_cancel& order) {
  if (const auto found = attempts_.find(order.attempt); found != attempts_.end()) {
    effects_.emplace_back(stop_work{found->second.replica, order});
    if (!order.sequence) {
      attempts_.erase(found);
    }
  }
}

void relay_host::receive(const std::string& origin, origin_frame frame) {
  const session_stamp stamp = frame.stamp;
  if (stamp.serial == 0 && !stamp.is_last) {
    lose(origin);
    sessions_.emplace(origin, relay_session(stamp.session));
  }
  const auto found = sessions_.find(origin);
  if (found == sessions_.end() || found->second.id() != stamp.session) {
    if (!stamp.is_last) {
      end_session(origin, stamp.session);
    }
  } else if (!found->second.accept(stamp)) {
    lose(origin);
  } else if (frame.work) {
    start(origin, std::move(*frame.work));
  } else if (frame.cancel) {
    cancel(*frame.cancel);
  }
}

void relay_host::lose(const std::string& origin) {
  for (const auto& [attempt, hosted] : attempts_) {
    if (hosted.origin == origin) {
      effects_.emplace_back(stop_work{hosted.replica, {attempt}});
    }
  }
  std::erase_if(attempts_, [&](const auto& entry) { return entry.second.origin == origin; });
  reports_.erase(origin);
  if (const auto entry = sessions_.extract(origin)) {
    end_session(origin, entry.mapped().id());
  }
}

void relay_host::lose_all() {
  lose(node_);
  while (!sessions_.empty()) {
    lose(std::string(sessions_.begin()->first));
  }
}

void relay_host::placed(relayed_placement news) {
  if (host_report* report = report_on(news.attempt)) {
    report->placed.push_back(std::move(news));
  }
}

void relay_host::output(std::vector<attempt_update> updates) {
  for (attempt_update& update : updates) {
    if (host_report* report = report_on(update.attempt)) {
      report->updates.push_back(std::move(update));
    }
  }
}

void relay_host::finished(attempt_id attempt) {
  if (host_report* report = report_on(attempt)) {
    report->finished.push_back(attempt);
    attempts_.erase(attempt);
  }
}

void relay_host::flush() {
  for (auto& [origin, report] : std::exchange(reports_, {})) {
    if (origin == node_) {
      effects_.emplace_back(std::move(report));
    } else {
      relay_session& session = sessions_.at(origin);
      effects_.emplace_back(transmit_frame{
          origin, host_frame{session.next_stamp(), std::move(report), session.frames_read()}});
    }
  }
}

void relay_host::tick() {
  std::vector<std::string> silent;
  for (auto& [origin, session] : sessions_) {
    if (session.tick()) {
      reports_.try_emplace(origin);
    } else {
      silent.push_back(origin);
    }
  }
  for (const std::string& origin : silent) {
    lose(origin);
  }
  flush();
}

host_report* relay_host::report_on(attempt_id attempt) {
  const auto found = attempts_.find(attempt);
  return found == attempts_.end() ? nullptr : &reports_[found->second.origin];
}

std::string relay_host::loss_detail(const replica_id& replica, std::string_view why) const {
  return fmt::format("replica {} on node {} was lost: {}", to_string(replica), node_, why);
}

void relay_host::end_session(const std::string& origin, std::uint64_t session) {
  effects_.emplace_back(transmit_frame{origin, host_frame{{.session = session, .is_last = true}}});
}

} // namespace troupe::cluster

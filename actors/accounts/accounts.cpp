#include "actors/accounts/accounts.hpp"

#include <set>

#include <spdlog/spdlog.h>

#include "actors/framework/alarm_clock.hpp"
#include "actors/framework/spawn.hpp"
#include "actors/recorder/recorder.hpp"
#include "transport/admin/usage.hpp"

namespace troupe::actors {

struct lease_round_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::lease_round_due)

namespace troupe::actors {
namespace {

namespace wire = transport::wire;
using cluster::time_point;
using whole_accounts = accounts_actor::extend_with<accepts<lease_round_due>>;

constexpr std::size_t max_open_inquiries = 32;

class accounts {
public:
  accounts(whole_accounts::pointer self, accounts_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        books_(*settings_.books),
        // So that no answer to an earlier run of this actor passes for one to this.
        last_inquiry_(static_cast<std::uint64_t>(self_->clock().now().time_since_epoch().count())) {
  }

  // A view comes at least once a second, which is all the clock that these need.
  void handle(view_changed news) {
    view_ = std::move(news.view);
    books_.post_usage();
    books_.follow(*view_, unix_time_now());
    report_leases();
    for (auto& [number, open] : inquiries_) {
      if (self_->clock().now() >= open.deadline) {
        for (const std::string& node : std::set(open.awaited)) {
          open.give_up_on(node, fmt::format("it gave no answer in {} s", inquiry_patience.count()));
        }
      }
    }
    answer_inquiries();
  }

  void handle(leases_due /*notice*/) { report_leases(); }

  void handle(lease_round_due /*tick*/) {
    alarm_.rang();
    report_leases();
  }

  void handle(dispatch_decided news) {
    books_.meter().with([&](cluster::meter& meter, time_point /*now*/) {
      meter.decided(news.attempt, std::move(news.decision));
    });
  }

  void handle(inquire order) {
    if (!view_ || inquiries_.size() >= max_open_inquiries) {
      const std::string reason = view_ ? fmt::format("{} inquiries are open", max_open_inquiries)
                                       : "its accounts are restarting";
      order.answer({.usage = {.missing = {{settings_.node, reason + ", so it asked nobody"}}}});
      return;
    }
    open_inquiry& open = inquiries_[++last_inquiry_];
    open.answer = std::move(order.answer);
    open.deadline = self_->clock().now() + inquiry_patience;
    for (const cluster::node_view& node : view_->nodes) {
      if (!node.status.settings.http) {
        continue;
      }
      open.awaited.insert(node.name());
      if (node.is_alive() || node.name() == settings_.node) {
        tell(node.name(), wire::inquiry{last_inquiry_, order.subject});
      } else {
        open.give_up_on(node.name(), "it is down");
      }
    }
    answer_inquiries();
  }

  void handle(const peer_frame& news) {
    try {
      if (auto message = wire::decode_account(news.bytes)) {
        std::visit([&](auto& body) { receive(news.node, std::move(body)); }, *message);
      }
    } catch (const wire::wire_error& error) {
      spdlog::warn("cannot read the accounts of node {}: {}", news.node, error.what());
    }
  }

  void handle(const peer_lost& news) {
    for (auto& [number, open] : inquiries_) {
      open.give_up_on(news.node, "the link to it is lost");
    }
    answer_inquiries();
  }

private:
  struct open_inquiry {
    std::function<void(wire::inquiry_findings)> answer;
    time_point deadline;
    std::set<std::string> awaited;
    std::vector<wire::inquiry_findings> parts;

    void take(const std::string& node, wire::inquiry_findings part) {
      if (awaited.erase(node) > 0) {
        parts.push_back(std::move(part));
      }
    }

    void give_up_on(const std::string& node, const std::string& reason) {
      take(node, {.usage = {.missing = {{node, reason}}}});
    }

    void finish() const {
      wire::inquiry_findings sum;
      for (const auto& [usage, requests] : parts) {
        cluster::merge(sum.usage, usage);
        sum.requests.insert(sum.requests.end(), requests.begin(), requests.end());
      }
      try {
        answer(std::move(sum));
      } catch (const std::exception& error) {
        spdlog::error("cannot answer an inquiry: {}", error.what());
      }
    }
  };

  void receive(const std::string& peer, const cluster::lease_report& report) {
    books_.meter().with(
        [&](cluster::meter& meter, time_point now) { meter.leases().hear(peer, report, now); });
    report_leases();
  }

  void receive(const std::string& peer, const wire::inquiry& asked) {
    const auto reply = [network = settings_.network, peer,
                        number = asked.number](wire::inquiry_findings findings) {
      network.send(
          send_to_peer{peer, channel::accounts,
                       wire::encode_account(wire::inquiry_answer{number, std::move(findings)})});
    };
    if (asked.subject.usage) {
      books_.post_usage();
      books_.archive().find(*asked.subject.usage,
                            [reply](cluster::usage_report found) { reply({std::move(found)}); });
      return;
    }
    const std::vector<cluster::request_record> records =
        books_.meter().with([&](const cluster::meter& meter, time_point now) {
          return meter.find(asked.subject.request.value_or(""), now);
        });
    wire::inquiry_findings findings;
    for (const cluster::request_record& record : records) {
      findings.requests.push_back(
          {record.unix_time, transport::admin::encode_request(record, settings_.node)});
    }
    reply(std::move(findings));
  }

  void receive(const std::string& peer, wire::inquiry_answer answer) {
    if (const auto open = inquiries_.find(answer.number); open != inquiries_.end()) {
      open->second.take(peer, std::move(answer.findings));
      answer_inquiries();
    }
  }

  void report_leases() {
    const auto [reports, deadline] = books_.meter().with([](cluster::meter& meter, time_point now) {
      std::vector<cluster::addressed_report> due = meter.leases().take_reports(now);
      return std::pair(std::move(due), meter.leases().next_deadline());
    });
    for (const auto& [peer, report] : reports) {
      tell(peer, report);
    }
    alarm_.set(self_, deadline);
  }

  /// Summing and wording a long answer would hold up the tokens that share this thread.
  void answer_inquiries() {
    std::erase_if(inquiries_, [&](auto& entry) {
      if (!entry.second.awaited.empty()) {
        return false;
      }
      if (!clerk_) {
        clerk_.emplace(work_queue::settings{.thread_name = "troupe-inquiry",
                                            .capacity_bytes = max_open_inquiries});
      }
      return clerk_->try_push(1, [open = entry.second] { open.finish(); });
    });
  }

  void tell(const std::string& peer, const wire::account_message& message) const {
    settings_.network.send(send_to_peer{peer, channel::accounts, wire::encode_account(message)});
  }

  whole_accounts::pointer self_;
  accounts_settings settings_;
  node_books& books_;
  std::shared_ptr<const cluster::cluster_view> view_;
  alarm_clock<lease_round_due> alarm_;
  std::uint64_t last_inquiry_;
  std::map<std::uint64_t, open_inquiry> inquiries_;
  std::optional<work_queue> clerk_;
};

} // namespace

accounts_actor spawn_accounts(caf::actor_system& system, accounts_settings settings) {
  return spawn_actor<whole_accounts, accounts>(system, std::move(settings));
}

} // namespace troupe::actors

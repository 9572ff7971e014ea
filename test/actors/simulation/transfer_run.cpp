#include "test/actors/simulation/transfer_run.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "test/actors/simulation/transfer_cluster.hpp"

namespace troupe::test::simulation {
namespace {

using engine::transfer_purpose;
using engine::transfer_stage;

/// From the end of the last request until no block is held.
constexpr duration release_limit = 10s;

/// Other requests can sway the router against the transfer that a run needs.
constexpr int most_tries = 24;

std::vector<transfer_plan> combine_plans() {
  std::vector<transfer_plan> plans;
  for (const transfer_purpose purpose : {transfer_purpose::prefill, transfer_purpose::prefix,
                                         transfer_purpose::precopy, transfer_purpose::migration}) {
    std::vector<transfer_moment> moments{transfer_stage::asking,   transfer_stage::accepting,
                                         transfer_stage::sending,  transfer_stage::receiving,
                                         transfer_stage::received, transfer_stage::sealing,
                                         transfer_stage::sealed};
    if (purpose == transfer_purpose::prefill) {
      moments.insert(moments.end(), {sender_work::queued, sender_work::computing});
    }
    for (const transfer_moment moment : moments) {
      for (const transfer_fault& fault : transfer_faults()) {
        plans.push_back({purpose, moment, true, fault});
        plans.push_back({purpose, moment, false, fault});
      }
    }
  }
  return plans;
}

class transfer_run {
public:
  explicit transfer_run(std::uint64_t seed)
      : plan_(transfer_plans()[seed % transfer_plans().size()]), cluster_(seed) {}

  run_report play() {
    time_.note("the plan is " + plan_.name());
    cluster_.start(layout_);
    for (int tries = 0; tries < most_tries && is_waiting(); ++tries) {
      bring_transfer_about();
    }
    if (is_waiting()) {
      time_.violation("no transfer has come to the moment of the plan");
    }
    if (time_.violations.empty()) {
      keep_busy();
      cluster_.await_answers(1min);
      cluster_.await_empty_pools(release_limit);
    }
    cluster_.nodes.clear();
    check_toll();
    return {time_.transcript, time_.violations, time_.counts};
  }

private:
  /// Pools are tight, so that a block that is let go is soon written again.
  transfer_layout draw_layout() {
    const bool needs_front_node = plan_.fault.toll == fault_toll::node;
    transfer_layout layout{.hosts = needs_front_node || time_.one_in(2) ? 2U : 1U,
                           .has_front_node = needs_front_node,
                           .decoders = 1 + time_.below(2),
                           .kv_blocks = 12 + time_.below(8)};
    if (plan_.purpose == transfer_purpose::prefix) {
      layout.decoders = 2;
    } else if (plan_.purpose == transfer_purpose::prefill || time_.one_in(3)) {
      layout.prefillers = 1;
    }
    // Within a node, only a scale-down moves a stream.
    if (layout.hosts == 1 && plan_.purpose != transfer_purpose::prefill) {
      layout.decoders = 2;
    }
    if (plan_.moment == transfer_moment(sender_work::queued)) {
      // The receiver asks for two prompts at once only if it has room for both.
      layout.kv_blocks *= 2;
    }
    return layout;
  }

  [[nodiscard]] bool is_waiting() const { return !trap_.has_sprung() && time_.violations.empty(); }

  void bring_transfer_about() {
    if (time_.one_in(2)) {
      send_bystander();
      cluster_.pass(time_.between(0s, 200ms));
    }
    if (plan_.purpose == transfer_purpose::prefill) {
      split_prompt();
    } else if (plan_.purpose == transfer_purpose::prefix) {
      pull_prefix();
    } else {
      move_stream();
    }
    cluster_.await(1min, [this] {
      return trap_.has_sprung() || !cluster_.audience.unanswered() ? "" : "a request has not ended";
    });
  }

  void split_prompt() {
    if (plan_.moment == transfer_moment(sender_work::queued)) {
      cluster_.send({.prompt = cluster_.new_prompt(260)});
    }
    send_subject(cluster_.new_prompt(300 + time_.below(150)), 1 + time_.below(8));
  }

  /// The replica that has the prompt is out of blocks, so the other gets the request. The sender
  /// has cached all that is asked for only if the prompt ends one token into a block.
  void pull_prefix() {
    const bool is_whole =
        plan_.moment == transfer_moment(transfer_stage::received) || time_.one_in(2);
    const std::uint32_t blocks = 2 + time_.below(5);
    const auto prompt =
        cluster_.new_prompt((blocks * engine::block_tokens) + 1 + (is_whole ? 0 : time_.below(60)));
    const std::uint32_t choices = layout_.kv_blocks - blocks;
    cluster_.await_output(cluster_.send({.prompt = prompt, .max_tokens = 12, .choices = choices}),
                          10s);
    send_subject(prompt, 1 + time_.below(8));
  }

  void move_stream() {
    send_subject(cluster_.new_prompt(130 + time_.below(200)), 30);
    cluster_.await_output(subject_, 10s);
    if (layout_.hosts == 1 || (layout_.decoders > 1 && time_.one_in(2))) {
      time_.count("moved by a scale-down");
      scale_decoders(1);
      time_.after(1s, [this] { scale_decoders(layout_.decoders); });
      return;
    }
    time_.count("moved by a drain");
    const std::string host = trap_.host().node;
    // The end of an earlier drain may have found no leader, and would leave nowhere to go.
    if (const auto earlier = std::exchange(drained_, host); earlier && earlier != host) {
      cluster_.command(cluster::set_drain{*earlier});
    }
    cluster_.command(cluster::set_drain{host, cluster::drain_mode::gentle});
    // The other host may be the one that is lost.
    time_.after(1s, [this, host] { cluster_.command(cluster::set_drain{host}); });
  }

  void scale_decoders(std::uint32_t count) {
    cluster::scale_target target{{count, count}};
    if (layout_.prefillers > 0) {
      target.decode = {count, count};
    }
    cluster_.command(cluster::scale_endpoint{endpoint_name, target});
  }

  void send_subject(const std::vector<engine::token_id>& prompt, std::uint32_t max_tokens) {
    subject_ = cluster_.send(
        {.prompt = prompt, .max_tokens = max_tokens, .choices = time_.one_in(3) ? 2U : 1U});
    trap_.aim(subject_, prompt);
  }

  void send_bystander() {
    cluster_.send({.prompt = cluster_.new_prompt(1 + time_.below(600)),
                   .max_tokens = 1 + time_.below(4),
                   .choices = time_.one_in(4) ? 3U : 1U});
  }

  void strike(const transfer_ends& ends) {
    const transfer_victim victim{plan_.hits_sender ? ends.sender : ends.receiver,
                                 plan_.hits_sender ? ends.receiver : ends.sender, subject_};
    // A few landings take longer to close than their sequences wait.
    cluster_.site->fabric->closing_time = time_.between(1ms, time_.one_in(8) ? 2s : 400ms);
    const duration outage = plan_.fault.strike(cluster_, victim);
    calm_at_ = time_.now() + outage;
    time_.note(fmt::format("FAULT {}: {} on {}, for {} ms", plan_.fault.name, victim.worker.replica,
                           victim.worker.node, outage / 1ms));
    time_.count(plan_.name());
    time_.count(ends.sender.node == ends.receiver.node ? "struck within a node"
                                                       : "struck across nodes");
    time_.after(0s, [this] { send_bystander(); });
  }

  /// The last request is sent once the trouble is over, so that the limit on held blocks runs for
  /// a worker that has thawed too.
  void keep_busy() {
    while (time_.now() < calm_at_) {
      cluster_.pass(std::min(time_.between(0s, 2s), calm_at_ - time_.now()));
      send_bystander();
    }
  }

  void check_toll() {
    const fault_toll toll = plan_.fault.toll;
    const auto allow = [this](const std::string& kind, bool is_due) {
      const auto found = time_.counts.find(kind);
      if (found != time_.counts.end() && found->second > (is_due ? 1 : 0)) {
        time_.violation("a sound worker was lost: " + kind);
      }
    };
    allow("replica_hung", false);
    allow("replica_slow", false);
    allow("replica_frozen", toll == fault_toll::frozen_worker);
    allow("replica_failed", toll == fault_toll::frozen_worker || toll == fault_toll::worker);
    if (time_.counts.contains("request lost with its ingress")) {
      time_.violation("a request was lost with its ingress");
    }
  }

  const transfer_plan& plan_;
  transfer_cluster cluster_;
  timeline& time_ = cluster_.time;
  transfer_layout layout_ = draw_layout();
  transfer_trap trap_{cluster_.site->hooks, plan_.purpose, plan_.moment,
                      [this](const transfer_ends& ends) { strike(ends); }};
  std::uint64_t subject_ = 0;
  std::optional<std::string> drained_;
  time_point calm_at_;
};

} // namespace

std::string transfer_plan::name() const {
  return fmt::format("{}, {}, {}: {}", to_string(purpose), name_of(moment),
                     hits_sender ? "sender" : "receiver", fault.name);
}

const std::vector<transfer_plan>& transfer_plans() {
  static const std::vector<transfer_plan> plans = combine_plans();
  return plans;
}

run_report run_transfer_seed(std::uint64_t seed) {
  return transfer_run(seed).play();
}

} // namespace troupe::test::simulation

#include "cluster/routing/relay_origin.hpp"

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

/// About the most that it can take in a frame, where a repeated prompt takes nothing.
std::size_t frame_bytes_of(const relayed_work& work) {
  constexpr std::size_t sequence_bytes = 512;
  constexpr std::size_t token_bytes = 5;
  constexpr std::size_t bias_bytes = 32;
  std::size_t bytes = 0;
  const engine::sequence_request* previous = nullptr;
  for (const engine::sequence_request& sequence : work.sequences) {
    const bool is_repeat = previous != nullptr && previous->prompt == sequence.prompt;
    const std::size_t tokens = (is_repeat ? 0 : sequence.prompt.size()) +
                               sequence.generated.size() + sequence.end_tokens.size();
    bytes += sequence_bytes + sequence.cache_scope.size() + (tokens * token_bytes) +
             (sequence.sampling.logit_bias.size() * bias_bytes);
    bytes += sequence.grammar.size() + sequence.picture_rows.size();
    bytes += sequence.job ? sequence.job->payload.size() : 0;
    previous = &sequence;
  }
  return bytes;
}

} // namespace

void relay_origin::send(const std::string& node, relayed_work work) {
  auto found = hosts_.find(node);
  if (found == hosts_.end()) {
    found = hosts_.emplace(node, host{relay_session(next_session_++)}).first;
  }
  host& peer = found->second;
  const std::size_t bytes = frame_bytes_of(work);
  if (peer.unread_bytes > 0 && peer.unread_bytes + bytes > max_unread_work_bytes) {
    refuse(node, work.attempt);
    return;
  }
  const session_stamp stamp = peer.session.next_stamp();
  peer.attempts.insert(work.attempt);
  peer.unread.push_back({stamp.serial, bytes});
  peer.unread_bytes += bytes;
  effects_.emplace_back(transmit_frame{node, origin_frame{stamp, std::move(work)}});
}

void relay_origin::cancel(const relayed_cancel& order) {
  for (auto& [node, peer] : hosts_) {
    if (!peer.attempts.contains(order.attempt)) {
      continue;
    }
    if (!order.sequence) {
      peer.attempts.erase(order.attempt);
    }
    effects_.emplace_back(
        transmit_frame{node, origin_frame{.stamp = peer.session.next_stamp(), .cancel = order}});
  }
}

void relay_origin::cancel_all() {
  for (const auto& [node, peer] : std::exchange(hosts_, {})) {
    end_session(node, peer.session.id());
  }
}

void relay_origin::receive(const std::string& node, host_frame frame) {
  const auto found = hosts_.find(node);
  if (found == hosts_.end() || found->second.session.id() != frame.stamp.session) {
    if (!frame.stamp.is_last) {
      end_session(node, frame.stamp.session);
    }
    return;
  }
  host& peer = found->second;
  if (!peer.session.accept(frame.stamp)) {
    lose(node, "has lost messages");
    return;
  }
  while (!peer.unread.empty() && peer.unread.front().serial < frame.frames_read) {
    peer.unread_bytes -= peer.unread.front().bytes;
    peer.unread.pop_front();
  }
  host_report& report = frame.report;
  const auto is_over = [&](const auto& news) { return !peer.attempts.contains(news.attempt); };
  std::erase_if(report.placed, is_over);
  std::erase_if(report.updates, is_over);
  const auto was_over = [&](attempt_id attempt) { return peer.attempts.erase(attempt) == 0; };
  std::erase_if(report.finished, was_over);
  for (attempt_loss& loss : report.losses) {
    std::erase_if(loss.attempts, was_over);
  }
  if (report != host_report{}) {
    effects_.emplace_back(std::move(report));
  }
}

void relay_origin::lose(const std::string& node, std::string_view why) {
  const auto entry = hosts_.extract(node);
  if (!entry) {
    return;
  }
  end_session(node, entry.mapped().session.id());
  if (const std::set<attempt_id>& attempts = entry.mapped().attempts; !attempts.empty()) {
    effects_.emplace_back(host_report{.losses = {{{attempts.begin(), attempts.end()},
                                                  loss_kind::node,
                                                  fmt::format("node {} {}", node, why)}}});
  }
}

void relay_origin::tick() {
  std::vector<std::string> idle_or_silent;
  for (auto& [node, peer] : hosts_) {
    if (!peer.attempts.empty() && peer.session.tick()) {
      effects_.emplace_back(transmit_frame{node, origin_frame{peer.session.next_stamp()}});
    } else {
      idle_or_silent.push_back(node);
    }
  }
  for (const std::string& node : idle_or_silent) {
    lose(node, fmt::format("has been silent for {} s", session_silence_limit.count()));
  }
}

void relay_origin::refuse(const std::string& node, attempt_id attempt) {
  const engine::sequence_end refusal{
      engine::finish_reason::overloaded,
      fmt::format("the requests on their way to node {} are at their limit of {} MiB; try again "
                  "shortly",
                  node, max_unread_work_bytes >> 20U)};
  effects_.emplace_back(
      host_report{.updates = {{attempt, 0, {.end = refusal}}}, .finished = {attempt}});
}

void relay_origin::end_session(const std::string& node, std::uint64_t session) {
  effects_.emplace_back(transmit_frame{node, origin_frame{{.session = session, .is_last = true}}});
}

} // namespace troupe::cluster

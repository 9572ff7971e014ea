#include "actors/ingress/stream_table.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "actors/ingress/request_scribe.hpp"
#include "cluster/routing/quarantine.hpp"
#include "cluster/types/model_failure.hpp"

namespace troupe::actors {
namespace {

using engine::request_fault;

std::optional<request_fault> refusal_in(const engine::sequence_update& update) {
  if (update.end && update.end->reason == engine::finish_reason::overloaded) {
    return request_fault::overloaded;
  }
  if (update.end && update.end->reason == engine::finish_reason::invalid) {
    return request_fault::invalid;
  }
  return std::nullopt;
}

engine::request_error waiting_room_is_full() {
  return {request_fault::overloaded, "",
          fmt::format("The requests that wait for a replica are at their limit of {} bytes; try "
                      "again shortly.",
                      waiting_room::capacity_bytes)};
}

void give_source(std::vector<engine::sequence_request>& sequences,
                 const cluster::replica_location& from, engine::transfer_purpose purpose) {
  for (engine::sequence_request& sequence : sequences) {
    sequence.source = {as_peer(from), purpose, 1};
  }
}

template <class Note, class... Details>
void tell_scribe(const accepted_request& request, Note note, const Details&... details) {
  if (request.scribe) {
    std::invoke(note, *request.scribe, details...);
  }
}

} // namespace

void stream_table::start(accepted_request request, time_point now) {
  const cluster::request_id id = request.id;
  stream& entry =
      streams_.emplace(id, stream{.request = std::move(request), .attempt = {id, 0}}).first->second;
  entry.wishes.model = entry.request.model;
  entry.wishes.revision = entry.request.revision;
  entry.wishes.can_switch = entry.request.can_switch;
  entry.wishes.claim = entry.request.claim;
  entry.quiet_since = now;
  run(entry);
}

void stream_table::placed(cluster::attempt_id attempt, const cluster::replica_id& replica,
                          std::string numerics_id) {
  if (stream* entry = find(attempt)) {
    entry->request.work->placed(replica);
    tell_scribe(entry->request, &request_scribe::placed, replica);
    entry->replica = replica;
    entry->at = stage::placed;
    waiting_.leave(entry->seat);
    entry->numerics_id = std::move(numerics_id);
  } else if (stream* mover = find_copied(attempt); mover != nullptr && mover->copy) {
    mover->copy->to = replica;
  }
}

void stream_table::output(std::span<const cluster::attempt_update> updates, time_point now) {
  // Refusals go first, while the reply's status can still be chosen.
  for (const cluster::attempt_update& news : updates) {
    const std::optional<request_fault> fault = refusal_in(news.update);
    if (stream* entry = fault ? find(news.attempt) : nullptr) {
      turned_away(*entry, {*fault, "", news.update.end->detail}, now);
    }
  }
  for (const cluster::attempt_update& news : updates) {
    if (stream* entry = find(news.attempt)) {
      deliver(*entry, news, now);
    } else if (stream* mover = find_copied(news.attempt)) {
      copied(*mover, news.update, now);
    }
  }
}

void stream_table::failed(cluster::attempt_id attempt, cluster::dispatch_failure reason,
                          const std::string& detail, time_point now,
                          std::optional<std::chrono::milliseconds> retry_after) {
  if (stream* mover = find_copied(attempt)) {
    end_move(*mover);
  }
  stream* entry = find(attempt);
  if (entry == nullptr) {
    return;
  }
  switch (reason) {
    case cluster::dispatch_failure::replica_lost:
      tell_scribe(entry->request, &request_scribe::lost, detail);
      resume(*entry, now, request_fault::unreachable);
      break;
    case cluster::dispatch_failure::replica_crashed:
      tell_scribe(entry->request, &request_scribe::lost, detail);
      if (entry->wishes.can_switch) {
        fail(*entry, {request_fault::unavailable, "", detail});
      } else if (entry->at == stage::placed && entry->suspicion.witness_crash()) {
        blame(*entry, detail);
      } else {
        resume(*entry, now);
      }
      break;
    case cluster::dispatch_failure::no_replica:
      turned_away(*entry, {request_fault::unreachable, "", detail, retry_after}, now);
      break;
    case cluster::dispatch_failure::queue_full:
      turned_away(*entry, {request_fault::overloaded, "", detail, retry_after}, now);
      break;
    case cluster::dispatch_failure::quarantined:
      fail(*entry, {request_fault::quarantined, "", detail});
      break;
  }
}

void stream_table::move(cluster::attempt_id attempt, const cluster::replica_location& from) {
  stream* entry = find(attempt);
  if (entry == nullptr || entry->copy || entry->superseded) {
    return;
  }
  std::vector<engine::sequence_request> sequences = entry->request.work->remainders();
  if (sequences.empty()) {
    return;
  }
  give_source(sequences, from, engine::transfer_purpose::precopy);
  const cluster::attempt_id copy{attempt.request, ++entry->attempts};
  entry->copy = {.attempt = copy, .from = from, .unfinished = sequences.size()};
  cluster::route_wishes wishes = entry->wishes;
  wishes.leaves = from;
  orders_.emplace_back(
      run_order{copy, entry->request.endpoint, std::move(sequences), false, std::move(wishes)});
}

void stream_table::lose_router(time_point now) {
  // Resuming may end one.
  for (auto next = streams_.begin(); next != streams_.end();) {
    if (stream& entry = (next++)->second; entry.at != stage::pausing) {
      tell_scribe(entry.request, &request_scribe::lost, "its router has restarted");
      resume(entry, now, request_fault::unreachable);
    }
  }
}

void stream_table::client_left(cluster::request_id id) {
  if (const auto found = streams_.find(id); found != streams_.end()) {
    orders_.emplace_back(cancel_order{found->second.attempt});
    found->second.request.work->cancel();
    remove(found->second);
  }
}

std::optional<stream_table::time_point> stream_table::next_deadline() const {
  if (checks_.empty()) {
    return std::nullopt;
  }
  return checks_.begin()->first;
}

void stream_table::expire(time_point now) {
  while (!checks_.empty() && checks_.begin()->first <= now) {
    stream& entry = streams_.at(checks_.begin()->second);
    if (now < deadline_of(entry)) {
      schedule_check(entry);
    } else if (now < entry.quiet_since + entry.request.patience.value_or(max_silence)) {
      run(entry);
    } else if (const auto patience = entry.request.patience) {
      fail(entry, {request_fault::unavailable, "",
                   fmt::format("No answer came within {} ms.", patience->count())});
    } else {
      fail(entry,
           {request_fault::unavailable, "",
            fmt::format("This request had no output for {} minutes, which is the limit; try again.",
                        max_silence.count())});
    }
  }
}

std::vector<router_order> stream_table::take_orders() {
  return std::exchange(orders_, {});
}

stream_table::stream* stream_table::find(cluster::attempt_id attempt) {
  const auto found = streams_.find(attempt.request);
  if (found == streams_.end() || found->second.attempt != attempt ||
      found->second.at == stage::pausing) {
    return nullptr;
  }
  return &found->second;
}

stream_table::stream* stream_table::find_copied(cluster::attempt_id attempt) {
  const auto found = streams_.find(attempt.request);
  if (found == streams_.end()) {
    return nullptr;
  }
  const std::optional<precopy>& copy = found->second.copy;
  return copy && copy->attempt == attempt ? &found->second : nullptr;
}

void stream_table::run(stream& entry, const std::optional<precopy>& moved) {
  end_move(entry);
  const accepted_request& request = entry.request;
  std::vector<engine::sequence_request> sequences = request.work->begin_attempt();
  if (entry.attempts == 0) {
    entry.seat = waiting_.enter(request.endpoint, request.claim, sequences);
    if (!entry.seat) {
      fail(entry, waiting_room_is_full());
      return;
    }
    entry.wishes.input = cluster::fingerprint_of(request.endpoint, request.revision, sequences);
  }
  cluster::route_wishes wishes = entry.wishes;
  wishes.is_suspect = entry.suspicion.has_seen_crash();
  const auto has_begun = [](const auto& sequence) { return !sequence.generated.empty(); };
  if (moved) {
    wishes.joins = moved->to;
  }
  if (moved && std::ranges::any_of(sequences, has_begun)) {
    give_source(sequences, moved->from, engine::transfer_purpose::migration);
    entry.superseded = entry.attempt;
    entry.fetching = sequences.size();
  } else if (moved) {
    // Without a source, the rest of its prompt can still go to a prefill replica.
    orders_.emplace_back(cancel_order{entry.attempt});
  }
  entry.attempt.number = ++entry.attempts;
  entry.at = stage::routing;
  entry.sequences = sequences.size();
  tell_scribe(request, &request_scribe::dispatched, request.revision,
              !sequences.empty() && sequences.front().job);
  orders_.emplace_back(run_order{entry.attempt, request.endpoint, std::move(sequences),
                                 entry.suspicion.runs_alone(), std::move(wishes)});
  // Only now, so that no other request takes the room.
  if (moved) {
    orders_.emplace_back(cancel_order{moved->attempt});
  }
  schedule_check(entry);
}

void stream_table::copied(stream& entry, const engine::sequence_update& update, time_point now) {
  if (!update.fetched || update.fetched->error) {
    end_move(entry);
  } else if (entry.copy && --entry.copy->unfinished == 0) {
    entry.lost_at = now;
    entry.wishes.is_resumed = true;
    run(entry, std::exchange(entry.copy, std::nullopt));
  }
}

void stream_table::end_move(stream& entry) {
  if (const auto copy = std::exchange(entry.copy, std::nullopt)) {
    orders_.emplace_back(cancel_order{copy->attempt});
  }
  if (const auto old = std::exchange(entry.superseded, std::nullopt)) {
    orders_.emplace_back(cancel_order{*old});
  }
}

void stream_table::resume(stream& entry, time_point now, request_fault fault) {
  if (!entry.request.work->can_resume()) {
    fail(entry, {fault, "",
                 "This stream lost its worker, and its engine cannot continue one; send the "
                 "request again."});
    return;
  }
  entry.lost_at = now;
  entry.wishes.is_resumed = true;
  run(entry);
}

// The second try goes at once, to another replica if there is one. The third waits, since a replica
// whose engine has died fails jobs for a moment before its worker ends.
void stream_table::try_again(stream& entry, const std::string& detail, time_point now) {
  const std::string reason = cluster::model_failure(entry.replica, detail);
  tell_scribe(entry.request, &request_scribe::lost, cluster::without_models_words(reason));
  if (++entry.failures == most_job_tries || !entry.request.work->can_resume() ||
      entry.wishes.can_switch) {
    fail(entry, {request_fault::unavailable, "", reason});
    return;
  }
  entry.wishes.avoids = entry.replica;
  if (entry.failures == 1) {
    resume(entry, now);
  } else {
    pause(entry, now);
  }
}

void stream_table::pause(stream& entry, time_point now) {
  orders_.emplace_back(cancel_order{entry.attempt});
  end_move(entry);
  entry.at = stage::pausing;
  entry.paused_until = now + resume_pause;
  schedule_check(entry);
}

void stream_table::blame(stream& entry, const std::string& detail) {
  const accepted_request& request = entry.request;
  orders_.emplace_back(blame_order{request.id, request.endpoint, entry.wishes.input, detail});
  fail(entry,
       {request_fault::quarantined, "",
        fmt::format("This input crashed or hung a worker of {} even when it ran alone, and is "
                    "refused for {} minutes; change the input.",
                    request.endpoint, cluster::quarantine_time.count())});
}

void stream_table::schedule_check(stream& entry) {
  checks_.erase({entry.check_at, entry.request.id});
  entry.check_at = deadline_of(entry);
  checks_.emplace(entry.check_at, entry.request.id);
}

stream_table::time_point stream_table::deadline_of(const stream& entry) {
  return entry.at == stage::pausing
             ? entry.paused_until
             : entry.quiet_since + entry.request.patience.value_or(max_silence);
}

void stream_table::deliver(stream& entry, const cluster::attempt_update& news, time_point now) {
  if (news.update.fetched) {
    tell_scribe(entry.request, &request_scribe::fetched, *news.update.fetched);
    if (entry.superseded && --entry.fetching == 0) {
      end_move(entry);
    }
    return;
  }
  if (news.update.end && news.update.end->reason == engine::finish_reason::failed) {
    try_again(entry, news.update.end->detail, now);
    return;
  }
  tell_scribe(entry.request, &request_scribe::had_output);
  entry.quiet_since = now;
  entry.wishes.can_switch = false;
  if (!news.update.tokens.empty()) {
    entry.lost_at.reset();
    entry.wishes.numerics_id = entry.numerics_id;
  }
  delivery result;
  try {
    result = entry.request.work->deliver(news.sequence, news.update);
  } catch (const engine::request_error& error) {
    fail(entry, error);
    return;
  }
  if (result.stops_sequence) {
    orders_.emplace_back(cancel_order{entry.attempt, news.sequence});
  }
  if (result.is_answered) {
    remove(entry);
  } else if (entry.suspicion.progress(result.tokens, entry.sequences)) {
    orders_.emplace_back(cancel_order{entry.attempt});
    resume(entry, now);
  }
}

// A new request is refused at once, since its client can try again. One that is being resumed
// cannot be repeated by its client, so it waits for room.
void stream_table::turned_away(stream& entry, const engine::request_error& why, time_point now) {
  if (!entry.lost_at || why.fault() == request_fault::invalid || entry.wishes.can_switch ||
      !entry.request.work->can_resume()) {
    fail(entry, why);
    return;
  }
  if (now >= *entry.lost_at + resume_time) {
    fail(entry,
         {request_fault::unreachable, "",
          fmt::format("This request lost its worker, and no other took it within {} s; try again.",
                      resume_time.count())});
    return;
  }
  pause(entry, now);
}

void stream_table::fail(stream& entry, const engine::request_error& why) {
  orders_.emplace_back(cancel_order{entry.attempt});
  entry.request.work->fail(why);
  remove(entry);
}

void stream_table::remove(stream& entry) {
  end_move(entry);
  waiting_.leave(entry.seat);
  const cluster::request_id id = entry.request.id;
  checks_.erase({entry.check_at, id});
  streams_.erase(id);
}

} // namespace troupe::actors

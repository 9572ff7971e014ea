#include "transport/http/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace troupe::transport::http {
namespace {

/// A refused client may still be sending its body, and read nothing until that is done. It is given
/// this long after each piece, and that long in all.
constexpr std::chrono::seconds parting_pause{2};
constexpr std::chrono::seconds parting_time{30};

} // namespace

void connection::start() {
  pool_.open.insert(shared_from_this());
  set_deadline(clock::now() + pool_.bounds.idle_time);
  if (pool_.open.size() > pool_.bounds.connections) {
    refuse({status::unavailable,
            fmt::format("The server is at its limit of {} connections; try again shortly.",
                        pool_.bounds.connections)});
  }
  keep_receiving();
}

void connection::close_if_idle() {
  if (phase_ != phase::idle) {
    return;
  }
  if (has_replied_) {
    close();
  } else {
    set_deadline(clock::now() + pool_.bounds.first_request_time);
  }
}

void connection::close() {
  if (std::exchange(phase_, phase::closed) == phase::closed) {
    return;
  }
  const std::shared_ptr<connection> self = shared_from_this();
  forget_request();
  if (outbox_) {
    std::exchange(outbox_, nullptr)->detach();
  }
  close_stream();
  pool_.open.erase(self);
  pool_.on_closed(self);
}

void connection::on_received(std::string_view bytes) {
  receiving_ = false;
  if (phase_ == phase::closed) {
    return;
  }
  if (phase_ == phase::parting) {
    set_deadline(std::min(clock::now() + parting_pause, parting_began_ + parting_time));
  } else if (!outbox_ || form_.keep_alive) {
    unread_ += bytes;
    read_request();
  }
  keep_receiving();
}

// An answer that was given at once may not have had its bell heard yet. What the socket takes
// without waiting still goes out.
void connection::on_stream_ended() {
  if (phase_ == phase::replying && sending_.empty()) {
    flush();
  }
  close();
}

void connection::on_sent(std::size_t count) {
  if (phase_ == phase::closed) {
    return;
  }
  sent_ += count;
  if (sent_ < sending_.size()) {
    set_deadline(clock::now() + pool_.bounds.send_time);
    send_some(std::string_view(sending_).substr(sent_));
    return;
  }
  // A swap, unlike `clear`, gives back the memory of a large reply.
  std::string().swap(sending_);
  sent_ = 0;
  flush();
}

void connection::on_woken() {
  if (outbox_ && outbox_->current() == outbox::state::broken) {
    close();
  } else if (sending_.empty()) {
    flush();
  }
}

void connection::on_alarm() {
  alarm_.reset();
  if (phase_ == phase::closed || !deadline_) {
    return;
  }
  if (clock::now() < *deadline_) {
    set_deadline(deadline_);
  } else if (phase_ == phase::receiving && sending_.empty()) {
    refuse({status::request_timeout,
            fmt::format("The request arrived too slowly: the limit is {} s, and 1 s more for each "
                        "{} bytes.",
                        std::chrono::duration<double>(pool_.bounds.receive_time).count(),
                        pool_.bounds.slowest_bytes_per_second)});
  } else {
    close();
  }
}

// Receiving goes on during a reply, because that is how a client is seen to leave.
void connection::keep_receiving() {
  const bool far_ahead = phase_ == phase::replying && unread_.size() > pool_.bounds.header_bytes;
  if (phase_ != phase::closed && !receiving_ && !far_ahead) {
    receiving_ = true;
    receive_some();
  }
}

void connection::read_request() {
  if (phase_ == phase::idle) {
    // Some clients end a body with a line break that they do not count.
    unread_.erase(0, unread_.find_first_not_of("\r\n"));
    if (unread_.empty()) {
      return;
    }
    phase_ = phase::receiving;
    reader_.emplace(pool_.bounds);
    request_began_ = clock::now();
  }
  if (!reader_) {
    return;
  }
  try {
    const std::size_t used = reader_->read(unread_);
    unread_.erase(0, used);
    request_bytes_ += used;
    pool_.arriving_bytes += used;
  } catch (const protocol_error& why) {
    refuse(why);
    return;
  }
  if (reader_->done()) {
    request whole = reader_->take();
    const reply_form form = reader_->form();
    pool_.served.handle(std::move(whole), begin_reply(form));
    pool_.on_handled();
    return;
  }
  if (pool_.arriving_bytes > pool_.bounds.arriving_bytes) {
    refuse({status::unavailable,
            fmt::format("The server is at its limit of {} bytes of arriving requests; try again "
                        "shortly.",
                        pool_.bounds.arriving_bytes)});
    return;
  }
  const std::chrono::milliseconds earned(request_bytes_ * 1000 /
                                         pool_.bounds.slowest_bytes_per_second);
  set_deadline(request_began_ + pool_.bounds.receive_time + earned);
  if (reader_->take_wish_to_continue()) {
    sending_ = "HTTP/1.1 100 Continue\r\n\r\n";
    send_some(sending_);
  }
}

std::shared_ptr<reply> connection::begin_reply(reply_form form) {
  forget_request();
  phase_ = phase::replying;
  form_ = form;
  form_.keep_alive = form.keep_alive && !pool_.draining;
  outbox_ =
      std::make_shared<outbox>(pool_.bounds.unsent_bytes,
                               [bell = pool_.bell, self = weak_from_this()] { bell->ring(self); });
  if (sending_.empty()) {
    set_deadline(std::nullopt);
  }
  return make_reply(outbox_, form_);
}

void connection::refuse(const protocol_error& why) {
  unread_.clear();
  begin_reply({.keep_alive = false})->send(pool_.served.refuse(why));
}

void connection::flush() {
  if (!outbox_) {
    return;
  }
  const outbox::state state = outbox_->take(sending_);
  if (state == outbox::state::broken) {
    close();
  } else if (!sending_.empty()) {
    set_deadline(clock::now() + pool_.bounds.send_time);
    send_some(sending_);
  } else if (state == outbox::state::open) {
    set_deadline(std::nullopt);
  } else if (state == outbox::state::unanswered) {
    outbox_->detach();
    refuse({status::internal_error, "The server dropped the request; try again."});
  } else {
    end_reply(state == outbox::state::finished_by_closing);
  }
}

void connection::end_reply(bool must_close) {
  has_replied_ = true;
  std::exchange(outbox_, nullptr)->detach();
  if (pool_.draining && unread_.empty()) {
    close();
  } else if (must_close || !form_.keep_alive) {
    phase_ = phase::parting;
    end_sending();
    parting_began_ = clock::now();
    set_deadline(parting_began_ + parting_pause);
  } else {
    phase_ = phase::idle;
    set_deadline(clock::now() + pool_.bounds.idle_time);
    read_request();
  }
  keep_receiving();
}

void connection::forget_request() {
  reader_.reset();
  pool_.arriving_bytes -= std::exchange(request_bytes_, 0);
}

// A deadline moves with every token sent, so an early alarm is left to go off and set the next.
void connection::set_deadline(std::optional<clock::time_point> when) {
  deadline_ = when;
  if (when && (!alarm_ || *when < *alarm_)) {
    alarm_ = when;
    set_alarm(*when);
  }
}

} // namespace troupe::transport::http

#include "transport/http/outbox.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <iterator>
#include <utility>

namespace troupe::transport::http {
namespace {

std::string_view reason_phrase(status code) {
  switch (code) {
    case status::ok:
      return "OK";
    case status::created:
      return "Created";
    case status::bad_request:
      return "Bad Request";
    case status::unauthorized:
      return "Unauthorized";
    case status::forbidden:
      return "Forbidden";
    case status::not_found:
      return "Not Found";
    case status::method_not_allowed:
      return "Method Not Allowed";
    case status::request_timeout:
      return "Request Timeout";
    case status::conflict:
      return "Conflict";
    case status::precondition_failed:
      return "Precondition Failed";
    case status::content_too_large:
      return "Content Too Large";
    case status::unsupported_media_type:
      return "Unsupported Media Type";
    case status::too_many_requests:
      return "Too Many Requests";
    case status::header_too_large:
      return "Request Header Fields Too Large";
    case status::internal_error:
      return "Internal Server Error";
    case status::unavailable:
      return "Service Unavailable";
  }
  return "";
}

const std::string& date_now() {
  thread_local std::time_t second = -1;
  thread_local std::string text;
  if (const std::time_t now = std::time(nullptr); std::exchange(second, now) != now) {
    text = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
  }
  return text;
}

/// Lacks the header that frames the body, and the empty line.
std::string head_of(status code, const std::vector<header>& headers, bool keep_alive) {
  constexpr std::size_t usual_reply_bytes = 512;
  std::string head;
  head.reserve(usual_reply_bytes);
  head.append("HTTP/1.1 ").append(std::to_string(static_cast<unsigned>(code)));
  head.append(" ").append(reason_phrase(code));
  head.append("\r\ndate: ").append(date_now());
  head.append("\r\nconnection: ").append(keep_alive ? "keep-alive\r\n" : "close\r\n");
  for (const auto& [name, value] : headers) {
    head += name;
    head += ": ";
    // A value may come from a user, and must not be able to start a header of its own.
    std::ranges::replace_copy_if(
        value, std::back_inserter(head), [](unsigned char byte) { return byte < ' '; }, ' ');
    head += "\r\n";
  }
  return head;
}

class framing_reply final : public reply {
public:
  framing_reply(std::shared_ptr<outbox> box, reply_form form) : box_(std::move(box)), form_(form) {}
  framing_reply(const framing_reply&) = delete;
  framing_reply& operator=(const framing_reply&) = delete;

  ~framing_reply() override {
    box_->put({}, streaming_ ? outbox::state::broken : outbox::state::unanswered);
  }

  void send(response whole) override {
    box_->put(serialize(whole, form_), outbox::state::finished);
  }

  void begin_stream(const std::vector<header>& headers) override {
    streaming_ = true;
    std::string head = head_of(status::ok, headers, form_.keep_alive && form_.chunks);
    head += form_.chunks ? "transfer-encoding: chunked\r\n\r\n" : "\r\n";
    box_->put(std::move(head), outbox::state::open);
  }

  void write(std::string_view bytes) override {
    // An empty chunk would end the body.
    if (bytes.empty() || !form_.body) {
      return;
    }
    box_->put(
        form_.chunks ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes),
        outbox::state::open);
  }

  void finish() override {
    if (form_.chunks) {
      box_->put(form_.body ? "0\r\n\r\n" : "", outbox::state::finished);
    } else {
      box_->put({}, outbox::state::finished_by_closing);
    }
  }

  void on_abandoned(std::function<void()> notice) override {
    box_->on_abandoned(std::move(notice));
  }

  [[nodiscard]] bool abandoned() const override { return box_->abandoned(); }

private:
  std::shared_ptr<outbox> box_;
  reply_form form_;
  bool streaming_ = false;
};

} // namespace

outbox::outbox(std::size_t unsent_limit_bytes, std::function<void()> wake)
    : unsent_limit_bytes_(unsent_limit_bytes), wake_(std::move(wake)) {}

void outbox::put(std::string bytes, state after) {
  std::unique_lock lock(mutex_);
  if (state_ != state::open || abandoned_) {
    return;
  }
  // Judged by what waited before, so that one large piece does not count against its reader.
  state_ = unsent_.size() > unsent_limit_bytes_ ? state::broken : after;
  if (unsent_.empty()) {
    unsent_ = std::move(bytes);
  } else {
    unsent_ += bytes;
  }
  if (!std::exchange(woken_, true) || state_ == state::broken) {
    // Or the woken thread might take this core, only to wait for the lock.
    lock.unlock();
    wake_();
  }
}

void outbox::on_abandoned(std::function<void()> notice) {
  std::unique_lock lock(mutex_);
  if (!abandoned_) {
    notice_ = std::move(notice);
    return;
  }
  lock.unlock();
  notice();
}

bool outbox::abandoned() const {
  const std::scoped_lock lock(mutex_);
  return abandoned_;
}

outbox::state outbox::take(std::string& bytes) {
  const std::scoped_lock lock(mutex_);
  woken_ = false;
  if (bytes.empty()) {
    bytes = std::move(unsent_);
  } else {
    bytes += unsent_;
  }
  unsent_.clear();
  return state_;
}

outbox::state outbox::current() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void outbox::detach() {
  std::unique_lock lock(mutex_);
  abandoned_ = state_ == state::open || state_ == state::broken;
  const bool notify = abandoned_;
  const std::function<void()> notice = std::exchange(notice_, nullptr);
  unsent_ = std::string();
  lock.unlock();
  if (notify && notice) {
    notice();
  }
}

std::shared_ptr<reply> make_reply(std::shared_ptr<outbox> box, reply_form form) {
  return std::make_shared<framing_reply>(std::move(box), form);
}

std::string serialize(const response& whole, reply_form form) {
  std::string bytes = head_of(whole.code, whole.headers, form.keep_alive);
  bytes.append("content-length: ").append(std::to_string(whole.body.size())).append("\r\n\r\n");
  if (form.body) {
    bytes += whole.body;
  }
  return bytes;
}

} // namespace troupe::transport::http

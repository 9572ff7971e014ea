#include "transport/peer/switchboard.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <random>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "transport/peer/dialer.hpp"
#include "transport/peer/tunnel.hpp"

namespace troupe::transport::peer {
namespace {

/// Callers that have not yet said who they are. One more displaces the oldest.
constexpr std::size_t strangers_at_once = 128;
/// No more are reported until these are forgotten, so strangers cannot flood the events.
constexpr std::size_t remembered_refusals = 256;
constexpr std::uint64_t forgetting_ticks = std::chrono::hours(1) / tunnel_tick;

std::uint64_t draw_id() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

/// What a stranger says ends up in logs and terminals.
std::string printable(std::string text) {
  constexpr std::size_t longest = 300;
  text.resize(std::min(text.size(), longest));
  std::ranges::replace_if(
      text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text;
}

std::string host_of_caller(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  ::getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
  ::getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  return host.data();
}

struct call {
  std::shared_ptr<tunnel> line;
  /// Empty until a caller has been let in.
  std::string node;
  std::string address;
  bool has_dialled = false;
  std::unique_ptr<dialer> connecting;
  std::uint64_t link = 0;
  wire::peer_greeting heard;
  /// Of an open line, until the link is reported.
  file_descriptor socket{-1};
  bool is_reported = false;
  std::string end_reason;
};

} // namespace

class switchboard::loop final : tunnel::owner {
public:
  explicit loop(switchboard_settings settings) : settings_(std::move(settings)) {
    const int duplicate = ::fcntl(settings_.listening_socket, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot accept other nodes");
    }
    listener_.assign({AF_UNSPEC, IPPROTO_TCP}, duplicate);
    listener_.native_non_blocking(true);
    post([this] {
      admit();
      tick();
    });
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "troupe-peers");
      context_.run();
    });
  }

  loop(const loop&) = delete;
  loop& operator=(const loop&) = delete;

  ~loop() override {
    context_.stop();
    thread_.join();
  }

  void post(std::function<void()> job) { boost::asio::post(context_, std::move(job)); }

  void dial(const std::string& node, const config::host_port& address) {
    if (current_call(node) != nullptr) {
      return;
    }
    call& made = calls_.emplace_back(call{.line = new_line(),
                                          .node = node,
                                          .address = to_string(address),
                                          .has_dialled = true,
                                          .link = draw_id()});
    made.connecting = std::make_unique<dialer>(
        context_, address, [this, &made](std::optional<stream_socket> connected) {
          if (!connected) {
            made.line->close({});
            return;
          }
          made.line->start(std::move(*connected), encryption(tls::session::role::client));
          greet(made);
        });
  }

  void hang_up(const std::string& node, std::uint64_t link) {
    if (const call* found = current_call(node); found != nullptr && found->link == link) {
      found->line->close({"this node hung up"});
    }
  }

private:
  using phase = tunnel::phase;

  void tick() {
    // A copy, since a line that closes leaves the list.
    std::vector<std::shared_ptr<tunnel>> lines;
    lines.reserve(calls_.size());
    for (const call& each : calls_) {
      lines.push_back(each.line);
    }
    for (const std::shared_ptr<tunnel>& line : lines) {
      line->tick();
    }
    if (!is_accepting_) {
      admit();
    }
    if (++ticks_ % forgetting_ticks == 0 && refusals_.size() >= remembered_refusals) {
      refusals_.clear();
    }
    clock_.expires_after(tunnel_tick);
    clock_.async_wait([this](boost::system::error_code /*error*/) { tick(); });
  }

  /// Takes one caller at a time, so that a flood of them cannot starve the links.
  void admit() {
    file_descriptor socket(::accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
    // Out of descriptors or memory, the port stays readable, and waiting on it would spin.
    is_accepting_ = socket.is_open() || errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
    if (socket.is_open()) {
      answer(std::move(socket));
      post([this] { admit(); });
    } else if (is_accepting_) {
      listener_.async_wait(stream_socket::wait_read,
                           [this](boost::system::error_code /*error*/) { admit(); });
    }
  }

  void answer(file_descriptor socket) {
    const auto is_stranger = [](const call& each) { return each.node.empty(); };
    if (std::cmp_greater_equal(std::ranges::count_if(calls_, is_stranger), strangers_at_once)) {
      std::ranges::find_if(calls_, is_stranger)->line->close({});
    }
    std::string address = host_of_caller(socket.get());
    if (std::optional<stream_socket> connected = adopt_tcp(context_, std::move(socket))) {
      calls_.push_back({.line = new_line(), .address = std::move(address)});
      calls_.back().line->start(std::move(*connected), encryption(tls::session::role::server));
    }
  }

  void on_preamble(tunnel& line, const wire::peer_preamble& preamble) override {
    call& subject = *call_on(line);
    if (const auto* refusal = std::get_if<wire::peer_refusal>(&preamble)) {
      line.close({fmt::format("it answered: {}", refusal->reason), true});
      return;
    }
    subject.heard = std::get<wire::peer_greeting>(preamble);
    if (const std::optional<std::string> reason = objection_to(subject)) {
      line.say(wire::peer_refusal{printable(*reason)});
      line.close({*reason, true});
    } else if (subject.has_dialled) {
      open(subject);
    } else {
      let_in(subject);
    }
  }

  std::optional<std::string> objection_to(const call& subject) {
    const wire::peer_greeting& heard = subject.heard;
    if (heard.cluster != settings_.cluster) {
      return fmt::format("node {} is of cluster {}, and node {} of cluster {}", heard.from,
                         heard.cluster, settings_.node, settings_.cluster);
    }
    if (heard.to != settings_.node || (subject.has_dialled && heard.from != subject.node)) {
      return fmt::format("node {} wanted node {} and reached node {}", heard.from, heard.to,
                         settings_.node);
    }
    if (!subject.line->may_be(tls::node_identity(heard.cluster, heard.from))) {
      return fmt::format("the certificate shown for node {} does not name that node", heard.from);
    }
    const call* rival = current_call(heard.from);
    if (heard.from.empty() || heard.from == settings_.node ||
        (rival != nullptr && rival->line->is_lively() && rival->heard.start != heard.start)) {
      return fmt::format("another process runs as node {}", heard.from);
    }
    return std::nullopt;
  }

  /// When two nodes have greeted each other at once, the call of the lower name stands. The other
  /// gets no answer, and its node drops it on letting the first one in.
  void let_in(call& caller) {
    const wire::peer_greeting& heard = caller.heard;
    if (call* rival = current_call(heard.from)) {
      const phase rival_phase = rival->line->current();
      const bool is_crossed = rival_phase == phase::greeting && settings_.node < heard.from;
      const bool is_overtaken = rival_phase == phase::open && rival->heard.start == heard.start &&
                                rival->heard.number > heard.number;
      if (is_crossed || is_overtaken) {
        return;
      }
      if (rival_phase != phase::open) {
        // Its dial has not failed, since the caller takes its place.
        rival->node.clear();
      }
      rival->line->close({"it has dialled anew"});
    }
    caller.node = heard.from;
    caller.link = heard.link;
    greet(caller);
    open(caller);
  }

  void greet(const call& subject) {
    subject.line->say(wire::peer_greeting{settings_.cluster, settings_.node, subject.node, start_,
                                          ++greetings_, subject.link});
  }

  void open(call& subject) {
    subject.socket = subject.line->open();
    if (!subject.socket.is_open()) {
      subject.line->close({"this node is out of file descriptors", true});
      return;
    }
    std::erase_if(refusals_, [&](const auto& each) { return each.first == subject.node; });
    report_if_open(subject.node);
  }

  /// An actor system takes a second connection from one peer for a duplicate, and closes it. So a
  /// new link waits until the old one has drained.
  void report_if_open(const std::string& node) {
    call* found = current_call(node);
    const bool is_held_up = std::ranges::any_of(
        calls_, [&](const call& each) { return each.node == node && each.is_reported; });
    if (found != nullptr && found->socket.is_open() && !is_held_up) {
      found->is_reported = true;
      settings_.report(link_opened{node, found->link, found->has_dialled,
                                   std::make_shared<file_descriptor>(std::move(found->socket))});
    }
  }

  void on_cut(tunnel& line, const tunnel::ending& why) override {
    const auto subject = call_on(line);
    subject->end_reason = printable(why.reason);
    subject->socket = file_descriptor(-1);
    if (why.is_refusal && !subject->is_reported) {
      report_refusal(*subject);
    }
    if (!subject->node.empty() && !subject->is_reported) {
      settings_.report(dial_failed{subject->node});
    }
    if (line.current() == phase::closed) {
      calls_.erase(subject);
    }
  }

  void on_drained(tunnel& line) override {
    const auto found = call_on(line);
    const call ended = std::move(*found);
    calls_.erase(found);
    if (ended.is_reported) {
      settings_.report(link_closed{ended.node, ended.link, ended.end_reason});
      report_if_open(ended.node);
    }
  }

  void report_refusal(const call& subject) {
    const std::string name = printable(subject.has_dialled ? subject.node : subject.heard.from);
    const std::string who = name.empty() ? subject.address : name;
    if (refusals_.size() >= remembered_refusals ||
        !refusals_.emplace(who, subject.end_reason).second) {
      return;
    }
    settings_.report(peer_refused{who, subject.has_dialled
                                           ? fmt::format("cannot link to node {} at {}: {}", name,
                                                         subject.address, subject.end_reason)
                                           : fmt::format("refused a caller from {}: {}",
                                                         subject.address, subject.end_reason)});
  }

  /// The node's one call that is being made or is open.
  call* current_call(const std::string& node) {
    const auto found = std::ranges::find_if(calls_, [&](const call& each) {
      return each.node == node && each.line->current() != phase::draining;
    });
    return found == calls_.end() ? nullptr : &*found;
  }

  std::list<call>::iterator call_on(const tunnel& line) {
    return std::ranges::find(calls_, &line, [](const call& each) { return each.line.get(); });
  }

  std::shared_ptr<tunnel> new_line() {
    return std::make_shared<tunnel>(context_, static_cast<tunnel::owner&>(*this));
  }

  [[nodiscard]] std::optional<tls::session> encryption(tls::session::role own) const {
    if (!settings_.encryption) {
      return std::nullopt;
    }
    return tls::session(settings_.encryption, own);
  }

  switchboard_settings settings_;
  std::uint64_t start_ = draw_id();
  std::uint64_t greetings_ = 0;
  boost::asio::io_context context_{1};
  stream_socket listener_{context_};
  bool is_accepting_ = true;
  boost::asio::steady_timer clock_{context_};
  std::uint64_t ticks_ = 0;
  /// Oldest first.
  std::list<call> calls_;
  /// Subjects and reasons.
  std::set<std::pair<std::string, std::string>> refusals_;
  std::thread thread_;
};

switchboard::switchboard(switchboard_settings settings)
    : loop_(std::make_unique<loop>(std::move(settings))) {}

switchboard::~switchboard() = default;

void switchboard::dial(std::string node, config::host_port address) {
  loop_->post([&board = *loop_, node = std::move(node), address = std::move(address)] {
    board.dial(node, address);
  });
}

void switchboard::hang_up(std::string node, std::uint64_t link) {
  loop_->post([&board = *loop_, node = std::move(node), link] { board.hang_up(node, link); });
}

} // namespace troupe::transport::peer

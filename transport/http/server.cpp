#include "transport/http/server.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "transport/http/connection.hpp"
#include "transport/tls/session.hpp"

namespace troupe::transport::http {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using executor = asio::io_context::executor_type;
using tcp = asio::ip::tcp;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;
using tcp_acceptor = asio::basic_socket_acceptor<tcp, executor>;
using timer =
    asio::basic_waitable_timer<connection::clock, asio::wait_traits<connection::clock>, executor>;

/// Connections over the limit that are being told so. Any more wait in the kernel's queue.
constexpr std::size_t refusals_at_once = 64;
/// File descriptors that clients must leave to the rest of the process.
constexpr std::size_t reserved_files = 128;
constexpr std::chrono::milliseconds accept_pause{50};

std::size_t affordable_connections(std::size_t wanted) {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
    return wanted;
  }
  constexpr std::size_t overhead = refusals_at_once + reserved_files;
  const rlimit raised{std::min<rlim_t>(wanted + overhead, files.rlim_max), files.rlim_max};
  if (raised.rlim_cur > files.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) {
    files = raised;
  }
  const std::size_t spare = files.rlim_cur - std::min<rlim_t>(overhead, files.rlim_cur / 2);
  return std::min(wanted, spare);
}

int non_blocking_duplicate(int original) {
  const int descriptor = fcntl(original, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot accept HTTP connections");
  }
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  return descriptor;
}

tcp protocol_of(int descriptor) {
  int family = AF_INET;
  socklen_t size = sizeof family;
  getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_INET6 ? tcp::v6() : tcp::v4();
}

class plain_connection : public connection {
public:
  // NOLINTNEXTLINE(*-member-init)
  plain_connection(connection_pool& pool, tcp_socket socket)
      : connection(pool), socket_(std::move(socket)), alarm_(socket_.get_executor()) {}

protected:
  void receive_some() override {
    socket_.async_read_some(asio::buffer(received_),
                            [self = self()](error_code error, std::size_t count) {
                              if (error) {
                                self->on_stream_ended();
                              } else {
                                self->on_read({self->received_.data(), count});
                              }
                            });
  }

  void send_some(std::string_view bytes) override {
    socket_.async_write_some(asio::const_buffer(bytes.data(), bytes.size()),
                             [self = self()](error_code error, std::size_t count) {
                               if (error) {
                                 self->close();
                               } else {
                                 self->on_written(count);
                               }
                             });
  }

  void end_sending() override {
    error_code ignored;
    static_cast<void>(socket_.shutdown(tcp_socket::shutdown_send, ignored));
  }

private:
  std::shared_ptr<plain_connection> self() {
    return std::static_pointer_cast<plain_connection>(shared_from_this());
  }

  virtual void on_read(std::string_view bytes) { on_received(bytes); }
  virtual void on_written(std::size_t count) { on_sent(count); }

  void close_stream() override {
    error_code ignored;
    static_cast<void>(socket_.close(ignored));
    alarm_.cancel();
  }

  void set_alarm(clock::time_point when) override {
    alarm_.expires_at(when);
    alarm_.async_wait([self = self()](error_code cancelled) {
      if (!cancelled) {
        self->on_alarm();
      }
    });
  }

  tcp_socket socket_;
  timer alarm_;
  /// Left unset, so that a connection takes memory only for as much as it receives at once.
  std::array<char, 16UL << 10U> received_;
};

class tls_connection final : public plain_connection {
public:
  tls_connection(connection_pool& pool, tcp_socket socket, const tls::context& settings)
      : plain_connection(pool, std::move(socket)),
        session_(std::in_place, settings, tls::session::role::server) {}

private:
  /// A reply is encrypted this much at a time, so that it is never held twice.
  static constexpr std::size_t portion_bytes = 64UL << 10U;

  void on_read(std::string_view bytes) override {
    if (!std::exchange(has_read_, true) && !tls::begins_tls(bytes.front()) && taken_bytes_ == 0) {
      session_.reset();
      refuse({status::bad_request, "This port speaks HTTPS; use a URL that begins with https://."});
    }
    if (!session_) {
      on_received(bytes);
      return;
    }
    std::string plain;
    bool is_over = false;
    try {
      plain = session_->decrypt(bytes);
      is_over = session_->has_peer_finished();
    } catch (const tls::tls_error&) {
      is_over = true;
    }
    write_output();
    if (is_over) {
      close();
    } else {
      on_received(plain);
    }
  }

  void send_some(std::string_view bytes) override {
    taken_bytes_ = std::min(bytes.size(), portion_bytes);
    if (session_) {
      session_->encrypt(bytes.substr(0, taken_bytes_));
    } else {
      output_ = bytes.substr(0, taken_bytes_);
    }
    write_output();
  }

  void end_sending() override {
    is_ending_ = true;
    if (session_) {
      session_->finish();
    }
    write_output();
  }

  void on_written(std::size_t count) override {
    is_writing_ = false;
    output_.erase(0, count);
    write_output();
    if (!is_writing_ && taken_bytes_ > 0 && !(session_ && session_->is_holding_back())) {
      on_sent(std::exchange(taken_bytes_, 0));
    }
  }

  void write_output() {
    if (is_writing_) {
      return;
    }
    if (session_) {
      session_->take_output(output_);
    }
    if (!output_.empty()) {
      is_writing_ = true;
      plain_connection::send_some(output_);
    } else if (is_ending_) {
      plain_connection::end_sending();
    }
  }

  /// Absent for a client that speaks plain HTTP, and is being told not to.
  std::optional<tls::session> session_;
  std::string output_;
  /// Of the plain text, whose encryption is on its way out.
  std::size_t taken_bytes_ = 0;
  bool has_read_ = false;
  bool is_writing_ = false;
  bool is_ending_ = false;
};

} // namespace

class server::loop {
public:
  loop(int listening_socket, service served, limits bounds, tls::context https)
      : pool_{.served = std::move(served), .bounds = bounds},
        https_(std::move(https)),
        protocol_(protocol_of(listening_socket)),
        acceptor_(context_, protocol_, non_blocking_duplicate(listening_socket)),
        bell_(context_, non_blocking_duplicate(pool_.bell->descriptor())) {
    pool_.bounds.connections = affordable_connections(bounds.connections);
    pool_.on_closed = [this](const std::shared_ptr<connection>& closed) {
      awaited_.erase(closed);
      report_if_drained();
    };
    pool_.on_handled = [this] { await_end_of_burst(); };
    asio::post(context_, [this] { admit(); });
    listen_for_bell();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "troupe-http");
      context_.run();
    });
  }

  loop(const loop&) = delete;
  loop& operator=(const loop&) = delete;

  ~loop() {
    context_.stop();
    thread_.join();
    on_drained_ = nullptr;
    for_each_connection(&connection::close);
  }

  void drain(std::function<void()> on_drained) {
    asio::post(context_, [this, on_drained = std::move(on_drained)]() mutable {
      pool_.draining = true;
      on_drained_ = std::move(on_drained);
      awaited_.insert(pool_.open.begin(), pool_.open.end());
      for_each_connection(&connection::close_if_idle);
      report_if_drained();
    });
  }

private:
  // Asio's own accept cannot set close-on-exec at once, and a worker started in between would keep
  // the client's connection open.
  void admit() {
    while (pool_.open.size() < pool_.bounds.connections + refusals_at_once) {
      const int descriptor =
          accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (descriptor >= 0) {
        serve(descriptor);
      } else if (errno == EAGAIN) {
        acceptor_.async_wait(tcp_acceptor::wait_read, [this](error_code /*error*/) { admit(); });
        return;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        break;
      }
    }
    // Out of descriptors or memory. The socket stays readable, so waiting on it would spin.
    pause_.expires_after(accept_pause);
    pause_.async_wait([this](error_code /*error*/) { admit(); });
  }

  void serve(int descriptor) {
    tcp_socket socket(context_);
    error_code error;
    if (socket.assign(protocol_, descriptor, error)) {
      ::close(descriptor);
      return;
    }
    static_cast<void>(socket.set_option(tcp::no_delay(true), error));
    if (https_) {
      std::make_shared<tls_connection>(pool_, std::move(socket), https_)->start();
    } else {
      std::make_shared<plain_connection>(pool_, std::move(socket))->start();
    }
  }

  void listen_for_bell() {
    bell_.async_read_some(asio::buffer(&rings_, sizeof rings_),
                          [this](error_code /*error*/, std::size_t /*count*/) {
                            for (const std::weak_ptr<connection>& caller : pool_.bell->take()) {
                              if (const std::shared_ptr<connection> woken = caller.lock()) {
                                woken->on_woken();
                              }
                            }
                            listen_for_bell();
                          });
  }

  /// What is posted runs behind the sockets that are ready now.
  void await_end_of_burst() {
    if (pool_.served.after_burst && !std::exchange(is_in_burst_, true)) {
      asio::post(context_, [this] {
        is_in_burst_ = false;
        pool_.served.after_burst();
      });
    }
  }

  void for_each_connection(void (connection::*action)()) {
    // A copy, since a connection that closes leaves the pool.
    const std::vector<std::shared_ptr<connection>> all(pool_.open.begin(), pool_.open.end());
    for (const std::shared_ptr<connection>& each : all) {
      std::invoke(action, *each);
    }
  }

  void report_if_drained() {
    if (on_drained_ && awaited_.empty()) {
      std::exchange(on_drained_, nullptr)();
    }
  }

  asio::io_context context_{1};
  connection_pool pool_;
  tls::context https_;
  tcp protocol_;
  tcp_acceptor acceptor_;
  asio::posix::basic_stream_descriptor<executor> bell_;
  eventfd_t rings_ = 0;
  timer pause_{context_};
  std::unordered_set<std::shared_ptr<connection>> awaited_;
  std::function<void()> on_drained_;
  bool is_in_burst_ = false;
  std::thread thread_;
};

server::server(int listening_socket, service served, limits bounds, tls::context https)
    : loop_(std::make_unique<loop>(listening_socket, std::move(served), bounds, std::move(https))) {
}

server::~server() = default;

void server::drain(std::function<void()> on_drained) {
  loop_->drain(std::move(on_drained));
}

} // namespace troupe::transport::http

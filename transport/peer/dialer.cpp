#include "transport/peer/dialer.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include <boost/asio/post.hpp>

namespace troupe::transport::peer {
namespace {

using socket_addresses = std::vector<stream_socket::endpoint_type>;

socket_addresses look_up(const config::host_port& address, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  socket_addresses found;
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first) ==
      0) {
    // IPv4 goes first, since a node that has both kinds listens on that one.
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
      found.emplace(each->ai_family == AF_INET ? found.begin() : found.end(), each->ai_addr,
                    each->ai_addrlen);
    }
    ::freeaddrinfo(first);
  }
  return found;
}

} // namespace

std::optional<stream_socket> adopt_tcp(boost::asio::io_context& context, file_descriptor socket) {
  const int enabled = 1;
  stream_socket adopted(context);
  boost::system::error_code error;
  if (::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled) != 0 ||
      adopted.assign({AF_UNSPEC, IPPROTO_TCP}, socket.get(), error)) {
    return std::nullopt;
  }
  static_cast<void>(socket.release());
  return adopted;
}

class dialer::attempt : public std::enable_shared_from_this<attempt> {
public:
  attempt(boost::asio::io_context& context, callback on_done)
      : context_(context), on_done_(std::move(on_done)) {}

  /// Any thread may call it, even after the context has gone.
  void connect_to(socket_addresses addresses) {
    const std::scoped_lock lock(mutex_);
    if (on_done_) {
      addresses_ = std::move(addresses);
      boost::asio::post(context_, [self = shared_from_this()] { self->try_address(0); });
    }
  }

  void give_up() {
    const std::scoped_lock lock(mutex_);
    on_done_ = nullptr;
    socket_.reset();
  }

private:
  void try_address(std::size_t index) {
    if (!on_done_) {
      return;
    }
    if (index == addresses_.size()) {
      finish(std::nullopt);
      return;
    }
    // Asio's own sockets are not closed on exec, so a worker would keep the connection open.
    const int family = addresses_[index].protocol().family();
    socket_ = adopt_tcp(context_, file_descriptor(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)));
    if (!socket_) {
      try_address(index + 1);
      return;
    }
    socket_->async_connect(addresses_[index],
                           [self = shared_from_this(), index](boost::system::error_code error) {
                             if (error) {
                               self->try_address(index + 1);
                             } else if (self->on_done_) {
                               self->finish(std::exchange(self->socket_, std::nullopt));
                             }
                           });
  }

  void finish(std::optional<stream_socket> connected) {
    // A copy, since it may destroy the dialer.
    const callback report = on_done_;
    report(std::move(connected));
  }

  boost::asio::io_context& context_;
  std::mutex mutex_;
  /// Empty once given up.
  callback on_done_;
  socket_addresses addresses_;
  std::optional<stream_socket> socket_;
};

dialer::dialer(boost::asio::io_context& context, const config::host_port& address, callback on_done)
    : attempt_(std::make_shared<attempt>(context, std::move(on_done))) {
  if (socket_addresses numeric = look_up(address, AI_NUMERICHOST); !numeric.empty()) {
    attempt_->connect_to(std::move(numeric));
    return;
  }
  // Asio's resolver would make all names wait for a slow one, and its owner wait to end.
  try {
    std::thread([shared = attempt_, address] { shared->connect_to(look_up(address, 0)); }).detach();
  } catch (const std::system_error&) {
    attempt_->connect_to({});
  }
}

dialer::~dialer() {
  attempt_->give_up();
}

} // namespace troupe::transport::peer

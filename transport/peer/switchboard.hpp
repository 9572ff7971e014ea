#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "config/cluster_settings.hpp"
#include "transport/process/file_descriptor.hpp"
#include "transport/tls/context.hpp"

namespace troupe::transport::peer {

/// Comes only after the node's last link has closed.
struct link_opened {
  std::string node;
  /// The same at both ends.
  std::uint64_t link = 0;
  bool has_dialled = false;
  /// What is written to it comes out of its like at the other node.
  std::shared_ptr<file_descriptor> socket;
};

/// Comes once the holder of the socket has read it to its end and closed it.
struct link_closed {
  std::string node;
  std::uint64_t link = 0;
  std::string reason;
};

struct dial_failed {
  std::string node;
};

/// By either end. It is not repeated until there has been a link to `subject`.
struct peer_refused {
  /// A node, or the address of a stranger.
  std::string subject;
  std::string message;
};

using link_news = std::variant<link_opened, link_closed, dial_failed, peer_refused>;

struct switchboard_settings {
  std::string cluster;
  std::string node;
  /// It accepts on a duplicate.
  int listening_socket = -1;
  /// Null: plain TCP.
  tls::context encryption;
  /// Runs on the switchboard's thread.
  std::function<void(link_news)> report;
};

/// Keeps at most one connection to each other node, whichever of them dials, and closes one that
/// falls silent. It has a thread of its own, and no call blocks.
class switchboard {
public:
  explicit switchboard(switchboard_settings settings);
  switchboard(const switchboard&) = delete;
  switchboard& operator=(const switchboard&) = delete;
  /// Cuts all connections, and reports nothing more.
  ~switchboard();

  /// Leads to `link_opened` or `dial_failed`, unless the node's link has been reported already.
  void dial(std::string node, config::host_port address);
  void hang_up(std::string node, std::uint64_t link);

private:
  class loop;
  std::unique_ptr<loop> loop_;
};

} // namespace troupe::transport::peer

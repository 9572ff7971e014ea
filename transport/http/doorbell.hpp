#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport::http {

class connection;

/// Tells a server's I/O thread, from any other, which connections have something to send.
class doorbell : public std::enable_shared_from_this<doorbell> {
public:
  /// While one lives, the bells that its thread rings stay silent. They sound once, at its end, so
  /// that the I/O thread does not wake, and perhaps take the core, for each of many replies.
  class muffler {
  public:
    muffler();
    muffler(const muffler&) = delete;
    muffler& operator=(const muffler&) = delete;
    ~muffler();

  private:
    friend class doorbell;

    muffler* outer_;
    std::vector<std::shared_ptr<doorbell>> held_;
  };

  /// Throws `std::system_error`.
  doorbell();

  /// An eventfd. Read it, and then `take`.
  [[nodiscard]] int descriptor() const { return signal_.get(); }

  void ring(std::weak_ptr<connection> caller);
  std::vector<std::weak_ptr<connection>> take();

private:
  void sound() const;

  file_descriptor signal_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<connection>> callers_;
};

} // namespace troupe::transport::http

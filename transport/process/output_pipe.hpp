#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// A pipe that a thread of its own keeps empty.
class output_pipe {
public:
  /// `listener` runs on that thread. Throws `std::system_error`.
  explicit output_pipe(std::function<void(std::string_view)> listener);
  output_pipe(const output_pipe&) = delete;
  output_pipe& operator=(const output_pipe&) = delete;
  ~output_pipe() { finish(); }

  /// The end to write to.
  [[nodiscard]] int inlet() const { return inlet_.get(); }

  /// Returns once the listener has had all that is written so far. It does not wait for the other
  /// writers to close their ends, which a child's own children may never do.
  void finish();

private:
  void pump(const std::function<void(std::string_view)>& listener) const;

  file_descriptor outlet_{-1};
  file_descriptor inlet_{-1};
  file_descriptor finished_;
  std::thread thread_;
};

} // namespace troupe::transport

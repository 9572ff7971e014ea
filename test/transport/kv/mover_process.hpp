#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "engine/ports/block_mover.hpp"
#include "transport/process/child_process.hpp"

namespace troupe::transport::kv {

using block_list = std::vector<std::uint32_t>;

/// `count` blocks from `first` on.
block_list block_run(std::uint32_t first, std::uint32_t count);

struct mover_options {
  std::size_t block_bytes = 8192;
  std::uint32_t blocks = 64;
  engine::transfer_site site;
  /// Beside these, it gets no UCX_* variable.
  std::map<std::string, std::string> variables;
  bool claims_gpu = false;
};

/// A real mover in a process of its own, whose pool the test shares. Each wait fails the test if
/// the process ends, or after 20 s.
class mover_process {
public:
  mover_process(std::string name, const mover_options& options);
  mover_process(const mover_process&) = delete;
  mover_process& operator=(const mover_process&) = delete;
  /// Kills it.
  ~mover_process();

  /// Waits for the address, which is in hexadecimal.
  std::string expect(const mover_process& sender, engine::transfer_token token,
                     const block_list& blocks);
  void begin_expecting(const mover_process& sender, engine::transfer_token token,
                       const block_list& blocks);
  void send(const mover_process& receiver, const std::string& address, engine::transfer_token token,
            std::uint32_t first, const block_list& blocks);
  /// Waits for `landing_closed`.
  void revoke(engine::transfer_token token);
  void drop(const mover_process& peer);
  /// Waits until all calls have taken effect, and the mover has had a turn after them.
  void catch_up();
  bool pins_pool();
  /// Destroys the mover, and waits for the process to exit with 0.
  void stop();

  /// Returns the transport.
  std::string wait_landed(engine::transfer_token token, std::uint32_t blocks);
  /// Returns the error, and forgets it.
  std::string wait_failed(engine::transfer_token token);
  std::uint32_t landed(engine::transfer_token token);
  bool has_failed(engine::transfer_token token);

  void freeze() const;
  void thaw() const;
  void kill();

  /// Gives each word of the pool a value of its own.
  void fill(std::uint64_t seed);
  [[nodiscard]] std::span<std::byte> pool() const { return {pool_, pool_bytes_}; }
  [[nodiscard]] std::span<std::byte> block(std::uint32_t index) const;
  [[nodiscard]] std::size_t committed_bytes() const;

  /// A file or folder of its own under /proc.
  [[nodiscard]] std::string proc(const std::string& name) const;
  /// Its TCP listeners, as `ss` writes them.
  [[nodiscard]] std::vector<std::string> listeners() const;

private:
  struct transfer {
    std::optional<std::string> address;
    std::uint32_t landed = 0;
    std::string transport;
    std::optional<std::string> error;
    bool is_closed = false;
  };

  void tell(const std::string& line);
  void hear(const std::string& line);
  void wait_until(const std::string& what, const std::function<bool()>& holds);

  std::string name_;
  std::size_t block_bytes_;
  std::size_t pool_bytes_;
  file_descriptor pool_file_;
  std::byte* pool_;
  socket_pair sockets_ = make_socket_pair();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<engine::transfer_token, transfer> transfers_;
  std::optional<bool> pins_pool_;
  std::string output_;
  std::optional<std::string> end_;

  std::unique_ptr<child_process> process_;
  std::thread reader_;
};

/// Calls `take` for each line, until the other side closes.
void read_lines(int socket, const std::function<void(const std::string&)>& take);
void write_line(int socket, const std::string& line);

} // namespace troupe::transport::kv

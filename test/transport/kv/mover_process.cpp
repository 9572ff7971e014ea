#include "test/transport/kv/mover_process.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <numeric>
#include <sstream>

#include <fmt/format.h>
#include <catch2/catch.hpp>

namespace troupe::transport::kv {

block_list block_run(std::uint32_t first, std::uint32_t count) {
  block_list blocks(count);
  std::iota(blocks.begin(), blocks.end(), first);
  return blocks;
}

void read_lines(int socket, const std::function<void(const std::string&)>& take) {
  std::string pending;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(socket, piece.data(), piece.size())) > 0;) {
    pending.append(piece.data(), size);
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos;) {
      take(pending.substr(0, end));
      pending.erase(0, end + 1);
    }
  }
}

void write_line(int socket, const std::string& line) {
  ::send(socket, (line + '\n').data(), line.size() + 1, MSG_NOSIGNAL);
}

mover_process::mover_process(std::string name, const mover_options& options)
    : name_(std::move(name)),
      block_bytes_(options.block_bytes),
      pool_bytes_(options.block_bytes * options.blocks),
      pool_file_(::memfd_create("pool", MFD_CLOEXEC)) {
  REQUIRE(::ftruncate(pool_file_.get(), pool_bytes_) == 0);
  pool_ = static_cast<std::byte*>(
      ::mmap(nullptr, pool_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, pool_file_.get(), 0));
  child_command command{"/proc/self/exe", {"mover", "[mover_program]"}, {}, options.variables};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (const std::string text = *variable; text.starts_with("UCX_")) {
      command.withheld_variables.push_back(text.substr(0, text.find('=')));
    }
  }
  process_ = std::make_unique<child_process>(
      command, std::move(sockets_.far),
      [this](std::string_view text) {
        const std::scoped_lock lock(mutex_);
        output_ += text;
      },
      [this](const process_end& end) {
        const std::scoped_lock lock(mutex_);
        end_ = end.how;
        changed_.notify_all();
      });
  reader_ = std::thread(
      [this] { read_lines(sockets_.near.get(), [this](const std::string& line) { hear(line); }); });
  tell(fmt::format("create /proc/{}/fd/{} {} {} {:d} {} {} {}", ::getpid(), pool_file_.get(),
                   options.block_bytes, options.blocks, options.claims_gpu, options.site.host,
                   options.site.first_port, options.site.last_port));
}

mover_process::~mover_process() {
  process_.reset();
  reader_.join();
  ::munmap(pool_, pool_bytes_);
}

std::string mover_process::expect(const mover_process& sender, engine::transfer_token token,
                                  const block_list& blocks) {
  begin_expecting(sender, token, blocks);
  std::optional<std::string> address;
  std::optional<std::string> error;
  wait_until("an address", [&] {
    address = transfers_[token].address;
    error = transfers_[token].error;
    return address || error;
  });
  if (!address) {
    FAIL(*error);
  }
  return *address;
}

void mover_process::begin_expecting(const mover_process& sender, engine::transfer_token token,
                                    const block_list& blocks) {
  tell(fmt::format("expect {} {} {} {}", token.id, token.secret, sender.name_,
                   fmt::join(blocks, " ")));
}

void mover_process::send(const mover_process& receiver, const std::string& address,
                         engine::transfer_token token, std::uint32_t first,
                         const block_list& blocks) {
  tell(fmt::format("send {} {} {} x{} {} {}", token.id, token.secret, receiver.name_, address,
                   first, fmt::join(blocks, " ")));
}

void mover_process::revoke(engine::transfer_token token) {
  tell(fmt::format("revoke {} {}", token.id, token.secret));
  wait_until("a landing to close",
             [&] { return std::exchange(transfers_[token].is_closed, false); });
}

void mover_process::drop(const mover_process& peer) {
  tell("drop " + peer.name_);
}

void mover_process::catch_up() {
  revoke({});
  revoke({});
}

bool mover_process::pins_pool() {
  tell("pins");
  std::optional<bool> pins;
  wait_until("pins_pool", [&] { return (pins = std::exchange(pins_pool_, {})).has_value(); });
  return *pins;
}

void mover_process::stop() {
  ::shutdown(sockets_.near.get(), SHUT_WR);
  wait_until("the exit", [&] { return end_ == "exited with code 0"; });
}

std::string mover_process::wait_landed(engine::transfer_token token, std::uint32_t blocks) {
  std::string transport;
  wait_until(fmt::format("{} blocks", blocks), [&] {
    transport = transfers_[token].transport;
    return transfers_[token].landed >= blocks;
  });
  return transport;
}

std::string mover_process::wait_failed(engine::transfer_token token) {
  std::optional<std::string> error;
  wait_until("a failure",
             [&] { return (error = std::exchange(transfers_[token].error, {})).has_value(); });
  return *error;
}

std::uint32_t mover_process::landed(engine::transfer_token token) {
  const std::scoped_lock lock(mutex_);
  return transfers_[token].landed;
}

bool mover_process::has_failed(engine::transfer_token token) {
  const std::scoped_lock lock(mutex_);
  return transfers_[token].error.has_value();
}

void mover_process::freeze() const {
  ::kill(process_->pid(), SIGSTOP);
  siginfo_t change{};
  ::waitid(P_PID, process_->pid(), &change, WSTOPPED | WEXITED | WNOWAIT);
}

void mover_process::thaw() const {
  ::kill(process_->pid(), SIGCONT);
}

void mover_process::kill() {
  process_->kill();
  wait_until("the end", [&] { return end_.has_value(); });
}

void mover_process::fill(std::uint64_t seed) {
  auto* const words = reinterpret_cast<std::uint64_t*>(pool_);
  for (std::size_t index = 0; index < pool_bytes_ / sizeof *words; ++index) {
    words[index] = (seed << 48) + index;
  }
}

std::span<std::byte> mover_process::block(std::uint32_t index) const {
  return pool().subspan(index * block_bytes_, block_bytes_);
}

std::size_t mover_process::committed_bytes() const {
  struct stat facts {};
  ::fstat(pool_file_.get(), &facts);
  return facts.st_blocks * 512;
}

std::string mover_process::proc(const std::string& name) const {
  return fmt::format("/proc/{}/{}", process_->pid(), name);
}

std::vector<std::string> mover_process::listeners() const {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> listing(::popen("ss -Hltnp", "re"),
                                                                ::pclose);
  std::vector<std::string> found;
  read_lines(::fileno(listing.get()), [&](const std::string& line) {
    if (line.find(fmt::format("pid={},", process_->pid())) != std::string::npos) {
      std::string skipped;
      std::istringstream(line) >> skipped >> skipped >> skipped >> found.emplace_back();
    }
  });
  return found;
}

void mover_process::tell(const std::string& line) {
  write_line(sockets_.near.get(), line);
}

void mover_process::hear(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  std::istringstream words(line);
  std::string kind;
  engine::transfer_token token;
  words >> kind >> token.id >> token.secret >> std::ws;
  if (kind == "pins") {
    pins_pool_ = token.id != 0;
  } else if (kind == "opened") {
    words >> transfers_[token].address.emplace();
  } else if (kind == "landed") {
    words >> transfers_[token].landed >> transfers_[token].transport;
  } else if (kind == "failed") {
    std::getline(words, transfers_[token].error.emplace());
  } else {
    transfers_[token].is_closed = true;
  }
  changed_.notify_all();
}

void mover_process::wait_until(const std::string& what, const std::function<bool()>& holds) {
  std::unique_lock lock(mutex_);
  bool has_held = false;
  changed_.wait_for(lock, std::chrono::seconds(20), [&] {
    has_held = holds();
    return has_held || end_;
  });
  if (has_held) {
    return;
  }
  std::string errors;
  for (const auto& [token, state] : transfers_) {
    errors += state.error ? fmt::format("transfer {}: {}\n", token.id, *state.error) : "";
  }
  FAIL(fmt::format("waited in vain for {} at {}, which {}\n{}{}", what, name_,
                   end_.value_or("still runs"), errors, output_));
}

} // namespace troupe::transport::kv

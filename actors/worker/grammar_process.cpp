#include "actors/worker/grammar_process.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "transport/process/child_process.hpp"

namespace troupe::actors {
namespace {

/// Of CPU time, so that a schema does not fail because the machine is busy.
constexpr std::chrono::seconds compile_time{10};
/// By the clock, for a process that is frozen or starved.
constexpr std::chrono::seconds longest_silence{120};
constexpr rlim_t compile_bytes = rlim_t{512} << 20U;

bool send_all(int link, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(link, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool receive_all(int link, std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = ::recv(link, bytes.data(), bytes.size(), 0);
    if (received == 0 || (received < 0 && errno != EINTR)) {
      return false;
    }
    bytes = bytes.subspan(std::max<ssize_t>(received, 0));
  }
  return true;
}

bool send_text(int link, std::string_view text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  return send_all(link, {reinterpret_cast<const char*>(&size), sizeof size}) &&
         send_all(link, text);
}

std::optional<std::string> receive_text(int link) {
  std::uint32_t size = 0;
  if (!receive_all(link, {reinterpret_cast<char*>(&size), sizeof size})) {
    return std::nullopt;
  }
  std::string text(size, '\0');
  return receive_all(link, text) ? std::optional(std::move(text)) : std::nullopt;
}

/// For this thread, and the processes that it starts.
void yield_to_streams() {
  constexpr int niceness = 5;
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + niceness);
}

class compiler_link {
public:
  explicit compiler_link(engine::model_source model) : model_(std::move(model)) {}

  engine::loaded_grammar load(const std::string& grammar, const std::stop_token& stop) {
    if (!compiler_) {
      yield_to_streams();
      compiler_.emplace(engine::text_model(model_));
    }
    // One that has ended while it was idle says nothing about this grammar.
    if (!child_ || !send_text(link_.get(), grammar)) {
      start(compiler_->vocabulary());
      send_text(link_.get(), grammar);
    }
    const std::stop_callback on_stop(stop, [this] { ::shutdown(link_.get(), SHUT_RDWR); });
    const std::optional<std::string> objection = receive_text(link_.get());
    if (!objection) {
      child_.reset();
      if (!is_own_doing_) {
        throw std::runtime_error("its compiler was killed or frozen");
      }
      throw engine::grammar_error(
          fmt::format("compiling it takes over {} s or {} MiB; make it simpler",
                      compile_time.count(), compile_bytes >> 20U));
    }
    if (!objection->empty()) {
      throw engine::grammar_error(*objection);
    }
    return compiler_->compile(grammar);
  }

private:
  void start(const std::string& vocabulary) {
    transport::socket_pair sockets = transport::make_socket_pair();
    link_ = std::move(sockets.near);
    const timeval patience{.tv_sec = longest_silence.count()};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      ::setsockopt(link_.get(), SOL_SOCKET, option, &patience, sizeof patience);
    }
    child_.emplace(
        transport::child_command{.program = "/proc/self/exe",
                                 .arguments = {"troupe", std::string(grammar_command_name)}},
        std::move(sockets.far), [](std::string_view /*output*/) {},
        [this](const transport::process_end& end) { is_own_doing_ = end.is_own_doing; });
    send_text(link_.get(), vocabulary);
  }

  engine::model_source model_;
  std::optional<engine::grammar_compiler> compiler_;
  transport::file_descriptor link_{-1};
  /// Of how the last child ended.
  std::atomic<bool> is_own_doing_ = false;
  std::optional<transport::child_process> child_;
};

void bound_this_process() {
  ::prctl(PR_SET_NAME, "troupe-grammar");
  // A sanitizer has mapped terabytes by now.
#ifndef TROUPE_SANITIZED
  const rlimit memory{compile_bytes, compile_bytes};
  ::setrlimit(RLIMIT_DATA, &memory);
#endif
  static_cast<void>(std::signal(SIGPROF, [](int /*signal*/) { std::_Exit(EXIT_FAILURE); }));
  const rlimit no_dump{};
  ::setrlimit(RLIMIT_CORE, &no_dump);
  // If the worker's memory runs out, the kernel is to take this process, and not the worker.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

} // namespace

engine::grammar_loader grammars_from_process(engine::model_source model) {
  return std::bind_front(&compiler_link::load, std::make_shared<compiler_link>(std::move(model)));
}

void run_grammar_process() {
  constexpr int link = transport::inherited_link_descriptor;
  const std::optional<std::string> vocabulary = receive_text(link);
  if (!vocabulary) {
    throw std::runtime_error("only a worker can start a compiler of grammars");
  }
  bound_this_process();
  engine::grammar_compiler compiler(*vocabulary);
  while (const std::optional<std::string> grammar = receive_text(link)) {
    const itimerval limit{.it_value = {.tv_sec = compile_time.count()}};
    ::setitimer(ITIMER_PROF, &limit, nullptr);
    try {
      static_cast<void>(compiler.compile(*grammar));
      send_text(link, "");
    } catch (const engine::grammar_error& error) {
      send_text(link, error.what());
    }
  }
}

} // namespace troupe::actors

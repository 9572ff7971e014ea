#include "transport/python/interpreter.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "transport/console/log.hpp"
#include "transport/download/variables.hpp"
#include "transport/embedded/embedded_files.hpp"

namespace troupe::transport {
namespace {

constexpr std::size_t header_bytes = sizeof(std::uint32_t) + 1;
constexpr std::uint32_t max_payload_bytes = 1U << 30U;

/// Imports the worker's modules from the environment, so that no file has to be written.
constexpr const char* bootstrap = R"(import os, sys
from importlib import abc, util
sources = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("troupe_")}
class Embedded(abc.Loader):
  def find_spec(self, name, *_): return util.spec_from_loader(name, self) if name in sources else None
  def exec_module(self, it): exec(compile(sources[it.__name__], it.__name__, "exec"), vars(it))
sys.meta_path.insert(0, Embedded())
sys.path[:] = filter(None, sys.path)
import troupe_worker
troupe_worker.serve())";

constexpr std::array thread_count_variables{
    "OMP_NUM_THREADS",   "MKL_NUM_THREADS",    "OPENBLAS_NUM_THREADS",   "LOKY_MAX_CPU_COUNT",
    "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"};

child_command interpreter_command(const std::filesystem::path& python,
                                  std::optional<std::uint32_t> threads) {
  const std::filesystem::path environment = python.parent_path().parent_path();
  child_command command{
      .program = python,
      .arguments = {python, "-c", "import os; exec(os.environ.pop('TROUPE_BOOTSTRAP'))"},
      .may_have_children = true};
  command.variables = {
      {"TROUPE_BOOTSTRAP", bootstrap},
      {"VIRTUAL_ENV", environment},
      {"PATH", python.parent_path().native() + ":" + first_variable({"PATH"}).value_or("/usr/bin")},
      {"PYTHONUNBUFFERED", "1"},
      {"PYTHONFAULTHANDLER", "1"},
      // Bytecode in the model's folder would change its hash.
      {"PYTHONPYCACHEPREFIX", environment / "bytecode"},
  };
  for (const char* name :
       {"troupe_packing", "troupe_signature", "troupe_tensors", "troupe_worker"}) {
    command.variables[name] = embedded_file(fmt::format("python/worker/{}.py", name)).value();
  }

  const auto unless_set = [&](const char* name, const std::string& value) {
    command.variables[name] = first_variable({name}).value_or(value);
  };
  unless_set("MLFLOW_DISABLE_TELEMETRY", "true");
  const std::string count =
      threads ? std::to_string(*threads) : first_variable({"OMP_NUM_THREADS"}).value_or("1");
  for (const char* name : thread_count_variables) {
    unless_set(name, count);
  }
  return command;
}

} // namespace

interpreter::interpreter(const std::filesystem::path& python,
                         std::optional<std::uint32_t> threads) {
  socket_pair sockets = make_socket_pair();
  link_ = std::move(sockets.near);
  child_.emplace(interpreter_command(python, threads), std::move(sockets.far), output_to_log(),
                 [this](process_end end) {
                   ending_.set_value(std::move(end));
                   // A process that the model has forked and set free may still hold the other end.
                   ::shutdown(link_.get(), SHUT_RDWR);
                 });
}

void interpreter::send(message_kind kind, std::string_view payload) {
  const auto size = static_cast<std::uint32_t>(payload.size());
  std::string message(reinterpret_cast<const char*>(&size), sizeof size);
  message += static_cast<char>(kind);
  message += payload;
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = ::send(link_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EINTR) {
      report_death();
    }
  }
}

interpreter::reply interpreter::receive() {
  std::array<char, header_bytes> header{};
  read_exactly(header);
  std::uint32_t size = 0;
  std::memcpy(&size, header.data(), sizeof size);
  const auto kind = static_cast<message_kind>(header.back());
  if (size > max_payload_bytes || (kind != message_kind::answer && kind != message_kind::error)) {
    child_->kill();
    throw std::runtime_error("the model has written to its link, file descriptor 3");
  }
  reply received{.is_error = kind == message_kind::error, .payload = std::string(size, '\0')};
  read_exactly(received.payload);
  return received;
}

void interpreter::read_exactly(std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = ::recv(link_.get(), bytes.data(), bytes.size(), MSG_WAITALL);
    if (received > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(received));
    } else if (received == 0 || errno != EINTR) {
      report_death();
    }
  }
}

void interpreter::report_death() {
  if (ended_.wait_for(std::chrono::seconds(2)) != std::future_status::ready) {
    child_->kill();
    throw std::runtime_error("the model's Python interpreter has closed its link");
  }
  throw std::runtime_error(fmt::format("the model's Python interpreter {}", ended_.get().how));
}

} // namespace troupe::transport

#include "transport/outside/local_server.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include <fmt/core.h>

#include "transport/secrets/token_file.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::transport::outside {
namespace {

std::uint16_t free_port() {
  const std::string url = listen_on("127.0.0.1", 0).url;
  return static_cast<std::uint16_t>(std::stoul(url.substr(url.rfind(':') + 1)));
}

/// The cause is seldom in the very last line.
std::string last_lines(std::string output) {
  constexpr int count = 3;
  output.erase(output.find_last_not_of("\r\n ") + 1);
  std::size_t start = output.size();
  for (int line = 0; line < count && start != std::string::npos && start > 0; ++line) {
    start = output.rfind('\n', start - 1);
  }
  output.erase(0, start == std::string::npos ? 0 : start + 1);
  std::ranges::replace(output, '\n', ' ');
  return output.empty() ? "" : ": " + output;
}

void print_now(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

} // namespace

local_server::local_server(const engine::replica_spec& spec) {
  if (spec.runtime.kind == config::runtime_kind::triton) {
    repository_.emplace(std::filesystem::temp_directory_path());
  }
  plan_ = plan_engine(spec, {free_port(), random_token(), repository_ ? repository_->path() : ""});
  if (repository_) {
    std::filesystem::create_directory_symlink(std::filesystem::absolute(spec.source.folder),
                                              repository_->path() / plan_.address.model);
  }
  child_command command{
      .program = require_program(plan_.kind, plan_.arguments.at(0), spec.source.reason),
      .arguments = plan_.arguments,
      .variables = plan_.variables,
      .may_have_children = true};
  // Python finds its environment by this name.
  command.arguments[0] = command.program;
  process_.emplace(
      command, file_descriptor(-1),
      [this](std::string_view text) {
        output_.append(text);
        print_now(text);
      },
      [this](process_end end) { ended(std::move(end)); });
}

local_server::~local_server() {
  const std::scoped_lock lock(mutex_);
  shares_fate_ = false;
}

void local_server::require_running(std::chrono::milliseconds pause) {
  std::unique_lock lock(mutex_);
  if (!has_ended_.wait_for(lock, pause, [this] { return end_.has_value(); })) {
    return;
  }
  const std::string words = fmt::format("{} {} before it was ready{}", plan_.arguments[0],
                                        end_->how, last_lines(output_.text()));
  if (end_->is_own_doing) {
    throw engine::model_error(words);
  }
  throw std::runtime_error(words);
}

void local_server::share_fate() {
  {
    const std::scoped_lock lock(mutex_);
    shares_fate_ = true;
  }
  require_running({});
}

void local_server::abandon(std::string_view why) const {
  print_now(fmt::format("{} {}, so its worker ends\n", plan_.arguments[0], why));
  ::_exit(1);
}

void local_server::ended(process_end end) {
  const std::scoped_lock lock(mutex_);
  if (shares_fate_) {
    print_now(fmt::format("{} {}, so its worker ends\n", plan_.arguments[0], end.how));
    if (!end.is_own_doing) {
      ::kill(::getpid(), SIGKILL);
    }
    ::_exit(1);
  }
  end_ = std::move(end);
  has_ended_.notify_all();
}

} // namespace troupe::transport::outside

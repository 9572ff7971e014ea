#include "transport/process/child_process.hpp"

#include <sys/socket.h>

#include <array>
#include <csignal>
#include <future>
#include <optional>

#include <catch2/catch.hpp>

namespace troupe::transport {
namespace {

/// A shell script, and our end of its link.
class script {
public:
  explicit script(const std::string& text, const std::string& shell = "/bin/sh")
      : process_({shell, {"sh", "-c", text}}, std::move(sockets_.far),
                 [this](const std::string& how) { end_.set_value(how); }) {}

  [[nodiscard]] const child_process& process() const { return process_; }

  std::string wait() { return end_.get_future().get(); }

  [[nodiscard]] std::string read() const {
    std::array<char, 64> buffer{};
    REQUIRE(::read(sockets_.near.get(), buffer.data(), buffer.size() - 1) >= 0);
    return buffer.data();
  }

  void answer() const { REQUIRE(::send(sockets_.near.get(), "\n", 1, MSG_NOSIGNAL) == 1); }

private:
  socket_pair sockets_ = make_socket_pair();
  std::promise<std::string> end_;
  child_process process_;
};

TEST_CASE("the end of a child is put in words") {
  CHECK(script("exit 3").wait() == "exited with code 3");
  CHECK(script("kill -TERM $$").wait() == "was killed by SIGTERM");
  CHECK(script("", "/no/such/program").wait() == "exited with code 127");
}

TEST_CASE("a child inherits its link and no other file") {
  const file_descriptor source(::dup(STDERR_FILENO));
  const file_descriptor leaky(::dup(source.get()));
  const script child("test -e /proc/$$/fd/" + std::to_string(leaky.get()) + "; echo $? >&3");
  CHECK(child.read() == "1\n");
}

TEST_CASE("a child outlives the thread that started it") {
  std::optional<script> child;
  std::thread([&] {
    child.emplace("echo started >&3; read -r line <&3");
    static_cast<void>(child->read());
  }).join();
  child->answer();
  CHECK(child->wait() == "exited with code 0");
}

TEST_CASE("a child is killed and reaped with its owner") {
  const std::int32_t pid = script("read -r line <&3").process().pid();
  CHECK(::kill(pid, 0) == -1);
}

} // namespace
} // namespace troupe::transport

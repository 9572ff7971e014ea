#include "transport/process/child_process.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <future>
#include <optional>

#include <catch2/catch.hpp>

#include "transport/process/output_tail.hpp"
#include "transport/process/vitals.hpp"

namespace troupe::transport {
namespace {

/// A shell script, and our end of its link.
class script {
public:
  explicit script(const std::string& text, const std::string& shell = "/bin/sh")
      : script(child_command{shell, {"sh", "-c", text}}) {}

  explicit script(const child_command& command)
      : process_(
            command, std::move(sockets_.far),
            [this](std::string_view text) { output_.append(text); },
            [this](const process_end& end) { end_.set_value(end); }) {}

  [[nodiscard]] const child_process& process() const { return process_; }

  process_end end() { return end_.get_future().get(); }
  std::string wait() { return end().how; }

  std::string whole_output() {
    end();
    return output_.text();
  }

  [[nodiscard]] std::string read() const {
    std::array<char, 64> buffer{};
    REQUIRE(::read(sockets_.near.get(), buffer.data(), buffer.size() - 1) >= 0);
    return buffer.data();
  }

  void answer() const { REQUIRE(::send(sockets_.near.get(), "\n", 1, MSG_NOSIGNAL) == 1); }

private:
  socket_pair sockets_ = make_socket_pair();
  std::promise<process_end> end_;
  output_tail output_{20};
  child_process process_;
};

TEST_CASE("the end of a child is put in words") {
  CHECK(script("exit 3").wait() == "exited with code 3");
  CHECK(script("kill -TERM $$").wait() == "was killed by SIGTERM");
  CHECK(script("", "/no/such/program").wait() == "exited with code 127");
}

TEST_CASE("a fault is a child's own doing, and a kill is not") {
  CHECK(script("exit 1").end().is_own_doing);
  CHECK(script("ulimit -c 0; kill -SEGV $$").end().is_own_doing);
  CHECK_FALSE(script("kill -KILL $$").end().is_own_doing);
  CHECK_FALSE(script("kill -TERM $$").end().is_own_doing);
}

TEST_CASE("both output streams are heard before the end, and the last whole lines are kept") {
  CHECK(script("echo out; echo error >&2").whole_output() == "out\nerror\n");
  CHECK(script("seq 100000").whole_output() == "99998\n99999\n100000\n");
  CHECK(script("printf %030d 7").whole_output() == "00000000000000000007");
}

TEST_CASE("the end is reported while a grandchild still holds the output") {
  script child("{ read -r line <&3; } & echo left");
  CHECK(child.whole_output() == "left\n");
}

TEST_CASE("a child's own variables replace inherited ones") {
  const child_command command{.program = "/bin/sh",
                              .arguments = {"sh", "-c", "echo $HOME $EXTRA"},
                              .variables = {{"HOME", "a=b"}, {"EXTRA", "$c"}}};
  CHECK(script(command).whole_output() == "a=b $c\n");
}

TEST_CASE("vitals tell a computing child from a stopped one, whatever its name") {
  const script child("printf ') T (' >/proc/$$/comm; echo named >&3; while :; do :; done");
  const std::int32_t pid = child.process().pid();
  REQUIRE(child.read() == "named\n");
  while (read_vitals(pid, vitals_depth::process).cpu_time == cluster::duration::zero()) {
    std::this_thread::yield();
  }
  CHECK_FALSE(read_vitals(pid, vitals_depth::process).is_stopped);
  CHECK(read_vitals(pid, vitals_depth::threads).active_threads == 1);

  ::kill(pid, SIGSTOP);
  while (!read_vitals(pid, vitals_depth::process).is_stopped) {
    std::this_thread::yield();
  }
  CHECK(read_vitals(pid, vitals_depth::threads).active_threads == 0);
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

TEST_CASE("a child may have its own folder, and no variables but its own") {
  const child_command command{.program = "/bin/sh",
                              .arguments = {"sh", "-c", "echo $(pwd)$HOME$OWN"},
                              .variables = {{"OWN", "!"}},
                              .inherits_environment = false,
                              .working_folder = "/proc"};
  CHECK(script(command).whole_output() == "/proc!\n");
}

// The link reads as ended only once every process that has inherited it is gone.

TEST_CASE("the rest of a child's group ends with it") {
  const script child("sleep 600 & exit");
  CHECK(child.read().empty());
}

TEST_CASE("a guarded group ends when its owner is killed, even if it is suspended") {
  socket_pair sockets = make_socket_pair();
  const pid_t owner = ::fork();
  if (owner == 0) {
    const child_command command{
        .program = "/bin/sh",
        .arguments = {"sh", "-c", "sleep 600 & read -r line <&3; echo $$ >&3; wait"},
        .may_have_children = true};
    const child_process child(
        command, std::move(sockets.far), [](auto) {}, [](const auto&) {});
    static_cast<void>(::send(sockets.near.get(), "\n", 1, 0));
    ::pause();
  }
  sockets.far = file_descriptor(-1);
  std::array<char, 16> group{};
  REQUIRE(::read(sockets.near.get(), group.data(), group.size() - 1) > 0);
  if (GENERATE(false, true)) {
    ::kill(-std::stoi(group.data()), SIGSTOP);
  }
  ::kill(owner, SIGKILL);
  ::waitpid(owner, nullptr, 0);
  CHECK(::read(sockets.near.get(), group.data(), 1) == 0);
}

TEST_CASE("a child is killed and reaped with its owner") {
  const std::int32_t pid = script("read -r line <&3").process().pid();
  CHECK(::kill(pid, 0) == -1);
}

} // namespace
} // namespace troupe::transport

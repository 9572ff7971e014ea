#include <sched.h>
#include <sys/socket.h>

#include <array>
#include <fstream>
#include <future>

#include <catch2/catch.hpp>

#include "engine/machine/cgroup.hpp"
#include "engine/machine/machine.hpp"
#include "test/support/environment.hpp"
#include "transport/isolation/enclosure.hpp"
#include "transport/isolation/path_shield.hpp"
#include "transport/isolation/worker_environment.hpp"
#include "transport/process/output_tail.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

/// A shell script within a grant of one core and 16 MiB.
class enclosed_script {
public:
  explicit enclosed_script(const std::string& text, const cgroup_parents& parents = {},
                           child_command command = {})
      : enclosure_(
            as_shell(std::move(command), text), {1, std::uint64_t{16} << 20U}, parents,
            std::move(sockets_.far), [this](std::string_view more) { output_.append(more); },
            [this](const process_end&) { end_.set_value(); }) {}

  const enclosure* operator->() const { return &enclosure_; }

  std::string whole_output() {
    end_.get_future().wait();
    return output_.text();
  }

  /// Empty once every process that has inherited the link is gone.
  [[nodiscard]] std::string read() const {
    std::array<char, 64> buffer{};
    REQUIRE(::read(sockets_.near.get(), buffer.data(), buffer.size() - 1) >= 0);
    return buffer.data();
  }

private:
  static child_command as_shell(child_command command, const std::string& text) {
    command.program = "/bin/sh";
    command.arguments = {"sh", "-c", text};
    return command;
  }

  socket_pair sockets_ = make_socket_pair();
  std::promise<void> end_;
  output_tail output_{4096};
  enclosure enclosure_;
};

cgroup_parents own_groups_of_version_1() {
  return {.cpu = engine::cgroup::own_folder("/", "cpu"),
          .memory = engine::cgroup::own_folder("/", "memory")};
}

TEST_CASE("memory is counted over all descendants, and the overrun has the numbers") {
  const cgroup_parents parents = GENERATE(cgroup_parents{}, own_groups_of_version_1());
  // Each `tail` keeps its one line, and stays below the limit by itself.
  enclosed_script child(
      "for n in 1 2 3; do (head -c 40M /dev/zero; sleep 600) | setsid tail & done; wait", parents);
  child.whole_output();
  CHECK_THAT(child->overrun().value(), Contains("the limit is 64 MiB (a grant of 16 MiB"));
  CHECK(child.read().empty());
}

TEST_CASE("an orphan in a session of its own is counted, and killed") {
  enclosed_script child("(setsid sh -c 'echo away >&3; while :; do :; done' &); read -r line <&3");
  REQUIRE(child.read() == "away\n");
  while (child->vitals(vitals_depth::threads).cpu_time < std::chrono::milliseconds(50)) {
    std::this_thread::yield();
  }
  child->kill();
  CHECK(child.read().empty());
  CHECK_FALSE(child->overrun());
}

TEST_CASE("claims take different cores while there are any, and give them back") {
  const std::uint32_t cores = engine::usable_physical_cores();
  CHECK(core_claim(CPU_SETSIZE).cpus().empty());
  if (cores > 1) {
    const core_claim first(1);
    const std::vector<int> second = core_claim(1).cpus();
    CHECK(first.cpus() != second);
    CHECK(enclosed_script("nproc").whole_output() == std::to_string(second.size()) + "\n");
  }
}

TEST_CASE("a folder that nobody holds is removed by the next") {
  const held_folder parent(fs::temp_directory_path());
  const fs::path abandoned = parent.path() / "troupe-worker-abcdef";
  const fs::path foreign = parent.path() / "troupe-worker-notes";
  fs::create_directories(abandoned / "inner");
  fs::create_directories(foreign);
  const held_folder held(parent.path());
  const fs::path passing = held_folder(parent.path()).path();
  CHECK(fs::exists(held.path()));
  CHECK(fs::exists(foreign));
  CHECK_FALSE(fs::exists(abandoned));
  CHECK_FALSE(fs::exists(passing));
}

TEST_CASE("a unified control group is opened only if all its processes are ours") {
  const held_folder group(fs::temp_directory_path());
  const fs::path& own = group.path();
  std::ofstream(own / "cgroup.controllers") << "cpu io memory\n";
  std::ofstream(own / "cgroup.subtree_control").flush();
  std::ofstream(own / "cgroup.procs") << ::getpid() << '\n' << ::getppid() << '\n';
  CHECK_FALSE(open_unified_cgroup(own));
  CHECK_FALSE(fs::exists(own / "troupe-node"));

  std::ofstream(own / "cgroup.procs") << ::getpid() << '\n';
  CHECK(open_unified_cgroup(own));
  std::string enabled;
  std::getline(std::ifstream(own / "cgroup.subtree_control"), enabled);
  CHECK(enabled == "+cpu +memory");
}

TEST_CASE("a shield keeps a child from secrets, and from nothing else") {
  if (!path_shield::is_possible()) {
    WARN("skipped: this kernel has no Landlock");
    return;
  }
  const held_folder home(fs::temp_directory_path());
  fs::create_directories(home.path() / "state/model");
  fs::create_directories(home.path() / "work");
  std::ofstream(home.path() / "state/token") << "secret";
  std::ofstream(home.path() / "state/model/weights") << "weights";
  fs::create_symlink("state/token", home.path() / "link");
  const child_command command{.working_folder = home.path(),
                              .withheld_paths = {home.path() / "state"},
                              .granted_paths = {home.path() / "state/model", home.path()}};
  const auto succeeds = [&](const std::string& text) {
    return enclosed_script(text + " && echo yes", {}, command).whole_output().ends_with("yes\n");
  };

  CHECK(succeeds("cat state/model/weights"));
  CHECK(succeeds("mkdir work/a && echo >work/a/file && mv work/a/file $TMPDIR"));
  CHECK(succeeds("cat /proc/self/environ"));
  for (const char* prying :
       {"cat state/token", "cat link", "echo >state/token", "rm state/token", "mv state other",
        "ln state/token work/copy", "cat /proc/$PPID/environ", "echo >state/model/weights"}) {
    CAPTURE(prying);
    CHECK_FALSE(succeeds(prying));
  }
  CHECK(path_shield::hinders(command.withheld_paths, home.path() / "new/cache"));
  CHECK_FALSE(path_shield::hinders(command.withheld_paths, home.path() / "work/cache"));
}

TEST_CASE("a worker gets settings but no secrets, except for its own remote's key") {
  const test::scoped_variable setting("UCX_TLS", "tcp");
  const test::scoped_variable secret("HF_TOKEN", "secret");
  const test::scoped_variable tenant("TROUPE_SEARCH", "secret");
  const test::scoped_variable host("HOST", "key");
  const test::scoped_variable proxy("https_proxy", "http://user:secret@proxy");
  const auto variables_for = [](config::runtime_kind kind) {
    child_command command{.withheld_variables = {"TROUPE_SEARCH"}};
    scrub_environment(command, {.grant = {3}, .runtime = {.kind = kind, .key_env = "HOST"}},
                      {{"MKL_NUM_THREADS", "1"}});
    CHECK_FALSE(command.inherits_environment);
    return command.variables;
  };

  const auto model = variables_for(config::runtime_kind::mlflow);
  CHECK(model.at("UCX_TLS") == "tcp");
  CHECK(model.at("OMP_NUM_THREADS") == "3");
  CHECK(model.at("MKL_NUM_THREADS") == "1");
  for (const char* name : {"HF_TOKEN", "TROUPE_SEARCH", "HOST", "https_proxy"}) {
    CHECK_FALSE(model.contains(name));
  }
  const auto remote = variables_for(config::runtime_kind::remote);
  CHECK(remote.at("HOST") == "key");
  CHECK(remote.contains("https_proxy"));
}

TEST_CASE("a worker that is to stay on the CPU sees no GPU, whatever its runtime") {
  const test::scoped_variable visible("CUDA_VISIBLE_DEVICES", "0");
  const auto kind = GENERATE(config::runtime_kind::mlflow, config::runtime_kind::troupe);
  const bool is_cpu_only = GENERATE(false, true);
  child_command command;
  scrub_environment(command, {.runtime = {.kind = kind}, .is_cpu_only = is_cpu_only}, {});
  CHECK(command.variables.at("CUDA_VISIBLE_DEVICES") == (is_cpu_only ? "" : "0"));
}

} // namespace
} // namespace troupe::transport

#include "engine/machine/machine.hpp"

#include <filesystem>
#include <string>
#include <string_view>

#include <sched.h>
#include <catch2/catch.hpp>

#include "test/support/models.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint64_t gibibyte = 1ULL << 30U;

/// 192 CPUs and 100 GiB available, in no cgroup until a test says so.
class fake_machine {
public:
  fake_machine() {
    allow("0-191");
    write("sys/devices/system/cpu/online", "0-191\n");
    write("proc/meminfo", "MemTotal: 209715200 kB\nMemFree: 5 kB\nMemAvailable:   104857600 kB\n");
  }

  [[nodiscard]] const std::filesystem::path& root() const { return folder_.path(); }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((root() / name).parent_path());
    folder_.write(name, text);
  }

  void write_gibibytes(const std::string& name, std::uint64_t count) const {
    write(name, std::to_string(count * gibibyte) + "\n");
  }

  void allow(const std::string& cpus) const {
    write("proc/self/status", "Name:\ttroupe\nCpus_allowed:\tff\nCpus_allowed_list:\t" + cpus);
  }

  void join_v2(const std::string& group) const {
    write("proc/self/cgroup", "0::" + group + "\n");
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  /// `mounted` is the group that appears at the top of each mount.
  void join_v1(const std::string& group, const std::string& mounted) const {
    write("proc/self/cgroup",
          "5:cpuset:/other\n4:memory:" + group + "\n2:cpu,cpuacct:" + group + "\n0::/\n");
    const auto mount = [&](const std::string& controllers) {
      return "31 22 0:27 " + mounted + " /sys/fs/cgroup/" + controllers +
             " rw - cgroup cgroup rw," + controllers + "\n";
    };
    write("proc/self/mountinfo", mount("cpuset") + mount("cpu,cpuacct") + mount("memory"));
  }

private:
  test::temporary_folder folder_;
};

TEST_CASE_METHOD(fake_machine, "cores follow the affinity mask") {
  CHECK(usable_cores(root()) == 192);
  allow("0-3,8,10-11");
  CHECK(usable_cores(root()) == 7);
  write("sys/devices/system/cpu/online", "0-8\n");
  CHECK(usable_cores(root()) == 5);
}

TEST_CASE_METHOD(fake_machine, "hyperthreads count as one physical core") {
  for (int cpu = 0; cpu < 8; ++cpu) {
    write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
          std::to_string(cpu % 4) + "," + std::to_string(cpu % 4 + 4) + "\n");
  }
  allow("0-7");
  CHECK(usable_cores(root()) == 8);
  CHECK(usable_physical_cores(root()) == 4);
  allow("1,5,6");
  CHECK(usable_physical_cores(root()) == 2);
}

TEST_CASE_METHOD(fake_machine, "a v2 container with 12 of 192 cores uses 12") {
  join_v2("/");
  write("sys/fs/cgroup/cpu.max", "1200000 100000\n");
  CHECK(usable_cores(root()) == 12);
  CHECK(usable_physical_cores(root()) == 12);
  allow("0-3");
  CHECK(usable_cores(root()) == 4);
}

TEST_CASE_METHOD(fake_machine, "a v1 container with 12 of 192 cores uses 12") {
  join_v1("/docker/a b", "/docker/a\\040b");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK(usable_cores(root()) == 192);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "600000\n");
  CHECK(usable_cores(root()) == 12);
}

TEST_CASE_METHOD(fake_machine, "the tightest quota among nested groups binds, rounded down") {
  join_v2("/pods/pod/app");
  write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pods/pod/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/pods/pod/app/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pods/neighbour/cpu.max", "100000 100000\n");
  CHECK(usable_cores(root()) == 2);
  write("sys/fs/cgroup/pods/pod/app/cpu.max", "20000 100000\n");
  CHECK(usable_cores(root()) == 1);
}

TEST_CASE_METHOD(fake_machine, "v2 memory is the room under the limit, file cache included") {
  CHECK(usable_memory_bytes(root()) == 100 * gibibyte);
  join_v2("/pod/app");
  write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  write_gibibytes("sys/fs/cgroup/pod/memory.max", 16);
  write_gibibytes("sys/fs/cgroup/pod/memory.current", 15);
  write("sys/fs/cgroup/pod/memory.stat",
        "file 9999999999\ninactive_file 4294967296\nactive_file 1073741824\n");
  CHECK(usable_memory_bytes(root()) == 6 * gibibyte);
  write_gibibytes("sys/fs/cgroup/pod/memory.high", 12);
  CHECK(usable_memory_bytes(root()) == 2 * gibibyte);
  write_gibibytes("sys/fs/cgroup/pod/memory.high", 8);
  CHECK(usable_memory_bytes(root()) == 0);
}

TEST_CASE_METHOD(fake_machine, "v1 memory is the room under the limit, file cache included") {
  join_v1("/docker/app/job", "/docker/app");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK(usable_memory_bytes(root()) == 100 * gibibyte);
  write_gibibytes("sys/fs/cgroup/memory/job/memory.limit_in_bytes", 8);
  write_gibibytes("sys/fs/cgroup/memory/job/memory.usage_in_bytes", 5);
  write("sys/fs/cgroup/memory/job/memory.stat",
        "inactive_file 1\ntotal_inactive_file 2147483648\n");
  CHECK(usable_memory_bytes(root()) == 5 * gibibyte);
  write("sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 4294967296\n");
  CHECK(usable_memory_bytes(root()) == 4 * gibibyte);
}

TEST_CASE_METHOD(fake_machine, "garbled and missing files set no limit") {
  join_v2("/../outside");
  write("sys/fs/outside/cpu.max", "100000 100000\n");
  write("sys/fs/cgroup/cpu.max", GENERATE("", "5", "100000 0", "many few"));
  write("sys/fs/cgroup/memory.max", "lots");
  CHECK(usable_cores(root()) == 192);
  CHECK(usable_memory_bytes(root()) == 100 * gibibyte);
  CHECK(usable_physical_cores(root() / "nowhere") >= 1);
  CHECK(usable_memory_bytes(root() / "nowhere") > 0);
}

TEST_CASE("the real machine's cores are within the real affinity") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  CHECK(static_cast<int>(usable_cores()) <= CPU_COUNT(&allowed));
  CHECK(usable_physical_cores() <= usable_cores());
  CHECK(usable_memory_bytes() > 0);
}

TEST_CASE("a CPU's model has the numbers of its generation") {
  const fake_machine machine;
  CHECK(cpu_model(machine.root()) == "an unknown CPU");
  machine.write("proc/cpuinfo", "cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n");
  CHECK(cpu_model(machine.root()) == "AMD EPYC 25 17");
  machine.write("proc/cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd40\n");
  CHECK(cpu_model(machine.root()) == "0x41 0xd40");
}

} // namespace
} // namespace troupe::engine

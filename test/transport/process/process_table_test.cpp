#include "transport/process/process_table.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <catch2/catch.hpp>

namespace troupe::transport {
namespace {

TEST_CASE("callers share a recent listing of processes") {
  const auto first = list_processes({});
  CHECK(first->by_pid.at(::getpid()).parent == ::getppid());
  CHECK(list_processes(std::chrono::minutes(10)) == first);
  CHECK(list_processes({}) != first);
}

TEST_CASE("no process is forgotten while none can be listed") {
  list_processes({});
  rlimit files{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  const rlimit none{0, files.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &none) == 0);
  const auto table = list_processes({});
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &files) == 0);
  CHECK(table->by_pid.contains(::getpid()));
}

} // namespace
} // namespace troupe::transport

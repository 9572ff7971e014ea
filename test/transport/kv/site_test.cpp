#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "test/transport/kv/transfers.hpp"

namespace troupe::transport::kv {
namespace {

bool can_bind(std::uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const file_descriptor probe(::socket(AF_INET, SOCK_STREAM, 0));
  return ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

/// Two free ports in a row, below those that the system gives to outgoing connections.
std::uint16_t free_port_pair() {
  std::uint16_t port = 20'000 + ::getpid() % 10'000;
  while (!can_bind(port) || !can_bind(port + 1)) {
    ++port;
  }
  return port;
}

std::string on_loopback(int port) {
  return fmt::format("127.0.0.1:{}", port);
}

/// Returns why an `expect` fails. A `revoke` must be answered all the same.
std::string failure_to_start(const mover_options& options) {
  mover_process mover("mover", options);
  const auto token = new_token();
  mover.begin_expecting(mover, token, {0});
  std::string error = mover.wait_failed(token);
  mover.revoke(token);
  CHECK_FALSE(mover.pins_pool());
  mover.stop();
  return error;
}

TEST_CASE("a mover costs nothing until it is used, and then leaves signals alone") {
  mover_process sender("sender", {});
  mover_process receiver("receiver", {});
  receiver.drop(sender);
  CHECK_FALSE(receiver.pins_pool());
  CHECK(entries_in(receiver.proc("task")) == 1);
  CHECK(lines_with(receiver.proc("maps"), "libuc").empty());
  const auto handling = [&] {
    // The C library takes a real-time signal for itself when the first thread starts.
    const auto standard = [&](const std::string& field) {
      const std::string line = lines_with(receiver.proc("status"), field).at(0);
      return std::stoull(line.substr(field.size()), nullptr, 16) & 0x7fff'ffff;
    };
    return std::vector{standard("SigCgt:"), standard("SigIgn:"), standard("SigBlk:")};
  };
  const auto before = handling();

  copy_block(sender, receiver);
  receiver.pins_pool();
  CHECK(handling() == before);
  int threads_that_take_signals = 0;
  for (const auto& thread : std::filesystem::directory_iterator(receiver.proc("task"))) {
    const std::string line = lines_with(thread.path() / "status", "SigBlk:").at(0);
    const auto wanted = 1U << (SIGINT - 1) | 1U << (SIGTERM - 1) | 1U << (SIGHUP - 1);
    threads_that_take_signals += (std::stoull(line.substr(7), nullptr, 16) & wanted) != wanted;
  }
  CHECK(threads_that_take_signals == 1);
}

TEST_CASE("loading UCX leaves the C library's code alone") {
  mover_process sender("sender", {});
  mover_process receiver("receiver", {});
  copy_block(sender, receiver);
  // A page of a file that has been patched is a private copy.
  std::ifstream mappings(receiver.proc("smaps"));
  std::vector<std::string> copied;
  bool is_its_code = false;
  for (std::string line; std::getline(mappings, line);) {
    is_its_code |= line.find("r-xp") != std::string::npos && line.ends_with("/libc.so.6");
    if (line.starts_with("Anonymous:") && std::exchange(is_its_code, false)) {
      copied.push_back(line);
    }
  }
  REQUIRE(copied.size() == 1);
  CHECK_THAT(copied.front(), Catch::EndsWith(" 0 kB"));
}

TEST_CASE("a sparse pool stays sparse, and is not pinned") {
  const route way = GENERATE(from_range(routes));
  const mover_options options = way.options(1 << 20, 8192);
  mover_process sender("sender", options);
  mover_process receiver("receiver", options);
  copy_block(sender, receiver, 8000);
  for (mover_process* const mover : {&sender, &receiver}) {
    CHECK(mover->committed_bytes() <= 4 << 20);
    CHECK_FALSE(mover->pins_pool());
  }
}

TEST_CASE("on loopback no port is opened unless TCP is asked for") {
  mover_process sender("sender", {});
  mover_process receiver("receiver", {});
  copy_block(sender, receiver);
  CHECK(sender.listeners().empty());
  CHECK(receiver.listeners().empty());
}

TEST_CASE("only loopback is listened on") {
  mover_options options = over_tcp.options();
  options.site.host = GENERATE("127.0.0.1", "127.0.0.2", "localhost", "::1", "[::1]");
  CAPTURE(options.site.host);
  mover_process sender("sender", options);
  mover_process receiver("receiver", options);
  copy_block(sender, receiver);
  for (const mover_process* const mover : {&sender, &receiver}) {
    const auto listeners = mover->listeners();
    REQUIRE(listeners.size() == 1);
    CHECK_THAT(listeners.front(), Catch::StartsWith("127.0.0.1:"));
  }
}

TEST_CASE("links keep to the range of ports, and fail when it is used up") {
  const std::uint16_t port = free_port_pair();
  mover_options options = over_tcp.options();
  options.site = {"127.0.0.1", port, static_cast<std::uint16_t>(port + 1)};
  mover_process centre("centre", options);
  mover_process first("first", over_tcp.options());
  mover_process second("second", over_tcp.options());
  copy_block(first, centre);
  copy_block(centre, first);
  CHECK_THAT(centre.listeners(), Catch::UnorderedEquals(std::vector<std::string>{
                                     on_loopback(port), on_loopback(port + 1)}));

  const auto token = new_token();
  centre.begin_expecting(second, token, {0});
  CHECK_THAT(centre.wait_failed(token),
             Catch::Contains(fmt::format("{} to {}, are all in use", port, port + 1)));
  centre.revoke(token);
  centre.drop(first);
  copy_block(second, centre);
  copy_block(centre, second);
}

TEST_CASE("a restarted receiver takes the same port, and a late block does it no harm") {
  const route way = GENERATE(over_cma, over_tcp);
  CAPTURE(way.choice);
  const std::uint16_t port = free_port_pair();
  mover_options options = way.options();
  options.site = {"127.0.0.1", port, port};
  mover_process sender("sender", way.options());
  std::string old_address;
  for (int life = 0; life < 3; ++life) {
    mover_process receiver("receiver", options);
    const std::string address = copy_block(sender, receiver);
    CHECK(receiver.listeners() == std::vector{on_loopback(port)});
    if (life > 0) {
      sender.send(receiver, old_address, new_token(), 0, {1});
      sender.catch_up();
      receiver.catch_up();
    }
    CHECK(copy_block(sender, receiver) == address);
    old_address = address;
  }
}

TEST_CASE("a mover that cannot start says why") {
  using Catch::Contains;
  SECTION("the library is broken") {
    const auto folder = std::filesystem::path(TROUPE_BUILD_DIR) / "test-broken-ucx";
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "libucp.so.0") << "not a library";
    CHECK_THAT(failure_to_start({.variables = {{"LD_LIBRARY_PATH", folder}}}),
               Contains("cannot load UCX") && Contains("libucx0"));
  }
  SECTION("the transport does not exist") {
    CHECK_THAT(failure_to_start({.variables = {{"UCX_TLS", "pigeon"}}}),
               Contains("cannot start UCX") && Contains("UCX_TLS"));
  }
  SECTION("the user's choice of devices wins") {
    CHECK_THAT(failure_to_start({.variables = {{"UCX_TLS", "tcp"}, {"UCX_NET_DEVICES", "none0"}}}),
               Contains("cannot start UCX"));
  }
  SECTION("the host is not this machine") {
    CHECK_THAT(failure_to_start({.site = {"203.0.113.7"}}),
               Contains("'203.0.113.7': no network device"));
  }
  SECTION("the pool is on a GPU that UCX cannot reach") {
    CHECK_THAT(failure_to_start({.variables = {{"UCX_TLS", "tcp"}}, .claims_gpu = true}),
               Contains("on GPU 0") && Contains("CUDA"));
  }
}

} // namespace
} // namespace troupe::transport::kv

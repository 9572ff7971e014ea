// The limits whose defaults are too large or too long to reach through the binary.

#include "transport/http/server.hpp"

#include <sys/socket.h>

#include <array>
#include <future>
#include <string>
#include <utility>

#include <catch2/catch.hpp>

#include "transport/socket/listener.hpp"

namespace troupe::transport::http {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view plain_get = "GET / HTTP/1.1\r\n\r\n";

/// A server whose first reply is the test's to write.
class rig {
public:
  explicit rig(limits bounds)
      : server_(
            listener_.socket.get(),
            {.handle = [this](const request& /*incoming*/,
                              std::shared_ptr<reply> back) { first_.set_value(std::move(back)); },
             .refuse =
                 [](const protocol_error& why) { return json_response(why.what(), why.code()); }},
            bounds) {}

  [[nodiscard]] file_descriptor client_that_sent(std::string_view bytes) const {
    sockaddr address{};
    socklen_t size = sizeof address;
    REQUIRE(getsockname(listener_.socket.get(), &address, &size) == 0);
    file_descriptor client(socket(AF_INET, SOCK_STREAM, 0));
    REQUIRE(connect(client.get(), &address, size) == 0);
    REQUIRE(std::cmp_equal(send(client.get(), bytes.data(), bytes.size(), 0), bytes.size()));
    return client;
  }

  std::shared_ptr<reply> take_reply() { return first_.get_future().get(); }

  void drain() {
    server_.drain([] {});
  }

private:
  listener listener_ = listen_on("127.0.0.1", 0);
  std::promise<std::shared_ptr<reply>> first_;
  server server_;
};

std::string read_until_closed(const file_descriptor& client) {
  std::string all;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = read(client.get(), piece.data(), piece.size())) > 0;) {
    all.append(piece.data(), count);
  }
  return all;
}

TEST_CASE("a silent connection is closed") {
  const rig served({.idle_time = 1ms});
  CHECK(read_until_closed(served.client_that_sent("")).empty());
}

TEST_CASE("a head that never ends is timed out") {
  const rig served({.receive_time = 1ms});
  CHECK(read_until_closed(served.client_that_sent("GET / HT")).starts_with("HTTP/1.1 408"));
}

TEST_CASE("unfinished bodies are limited in sum") {
  const rig served({.arriving_bytes = 1000});
  const std::string start = "POST / HTTP/1.1\r\ncontent-length: 5000\r\n\r\n";
  const std::string answer =
      read_until_closed(served.client_that_sent(start + std::string(1000, 'a')));
  CHECK(answer.starts_with("HTTP/1.1 503"));
  CHECK_THAT(answer, Catch::Contains("1000 bytes"));
}

TEST_CASE("a stream that is not read is abandoned") {
  const bool by_time = GENERATE(false, true);
  rig served(by_time ? limits{.unsent_bytes = 1UL << 30U, .send_time = 1ms}
                     : limits{.unsent_bytes = 1000, .send_time = 1h});
  const file_descriptor client = served.client_that_sent(plain_get);
  const std::shared_ptr<reply> stream = served.take_reply();
  const auto abandoned = std::make_shared<std::promise<void>>();
  stream->on_abandoned([abandoned] { abandoned->set_value(); });
  stream->begin_stream({});
  const std::string megabyte(1UL << 20U, 'a');
  for (int count = 0; count < 64; ++count) {
    stream->write(megabyte);
  }
  abandoned->get_future().wait();
  CHECK(read_until_closed(client).size() < 64 * megabyte.size());
}

TEST_CASE("a reply that is dropped never passes for a whole one") {
  rig served({});
  const file_descriptor client = served.client_that_sent(plain_get);
  SECTION("before it began") {
    served.take_reply();
    CHECK(read_until_closed(client).starts_with("HTTP/1.1 500"));
  }
  SECTION("in mid-stream") {
    served.take_reply()->begin_stream({});
    CHECK_FALSE(read_until_closed(client).ends_with("0\r\n\r\n"));
  }
}

TEST_CASE("draining closes a connection that was used, and waits for a new one") {
  rig served({.first_request_time = 1h});
  const file_descriptor fresh = served.client_that_sent("");
  const file_descriptor used = served.client_that_sent(plain_get);
  served.take_reply()->send({});
  served.drain();
  CHECK(read_until_closed(used).starts_with("HTTP/1.1 200"));
  REQUIRE(send(fresh.get(), "?\r\n", 3, MSG_NOSIGNAL) == 3);
  CHECK(read_until_closed(fresh).starts_with("HTTP/1.1 400"));
}

TEST_CASE("a header's value cannot start another header") {
  rig served({});
  const file_descriptor client = served.client_that_sent("GET / HTTP/1.0\r\n\r\n");
  served.take_reply()->send({.headers = {{"x-name", "a\r\nb: c"}}});
  CHECK_THAT(read_until_closed(client), Catch::Contains("\r\nx-name: a  b: c\r\n"));
}

} // namespace
} // namespace troupe::transport::http

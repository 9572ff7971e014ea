#include "actors/peer_network/peer_network.hpp"

#include <condition_variable>
#include <future>

#include <catch2/catch.hpp>

#include "actors/framework/runtime.hpp"
#include "actors/framework/spawn.hpp"
#include "transport/peer/multiplexer.hpp"

namespace troupe::actors {
namespace {

using transport::peer::multiplexer;

/// What a node's listeners were sent, in order: a frame as its text, and a loss as `lost NODE`.
class peer_journal {
public:
  void add(std::string entry) {
    const std::scoped_lock lock(mutex_);
    entries_.push_back(std::move(entry));
    changed_.notify_all();
  }

  std::vector<std::string> await(std::size_t count) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, std::chrono::seconds(60),
                              [&] { return entries_.size() >= count; }));
    return std::exchange(entries_, {});
  }

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> entries_;
};

class journal_keeper {
public:
  using interface = peer_listener::extend_with<event_sink>;

  journal_keeper(interface::pointer /*self*/, peer_journal* journal) : journal_(journal) {}

  void handle(const peer_frame& news) { journal_->add({news.bytes.begin(), news.bytes.end()}); }
  void handle(const peer_lost& news) { journal_->add("lost " + news.node); }
  void handle(const record_event& /*news*/) {}

private:
  peer_journal* journal_;
};

/// The real network in an actor system of its own, on a loopback port.
class linked_node {
public:
  explicit linked_node(std::string name) {
    const address<journal_keeper::interface> keeper(keeper_);
    settings_ = {
        .cluster = "test",
        .node = std::move(name),
        .listener = std::make_shared<transport::listener>(transport::listen_on("127.0.0.1", 0)),
        .listeners = {{channel::relay, keeper}},
        .recorder = keeper};
    start();
  }
  linked_node(const linked_node&) = delete;
  linked_node& operator=(const linked_node&) = delete;

  ~linked_node() {
    stop_actor(network_);
    stop_actor(keeper_);
  }

  void start() { network_ = spawn_peer_network(actors_.system(), settings_); }

  void kill() {
    std::promise<void> ended;
    network_->attach_functor([&ended] { ended.set_value(); });
    caf::anon_send_exit(network_, caf::exit_reason::kill);
    ended.get_future().wait();
  }

  void learn_of(const linked_node& other) {
    const std::string& url = other.settings_.listener->url;
    const auto port = static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
    auto view = std::make_shared<cluster::cluster_view>();
    view->nodes.push_back({{.settings = {other.settings_.node, {"localhost", port}}}});
    caf::anon_send(network_, view_changed{view});
  }

  void send(const std::string& node, const std::string& text, channel to = channel::relay) {
    caf::anon_send(network_, send_to_peer{node, to, {text.begin(), text.end()}});
  }

  peer_journal journal;

private:
  runtime actors_{1};
  journal_keeper::interface keeper_ =
      spawn_actor<journal_keeper::interface, journal_keeper>(actors_.system(), &journal);
  peer_network_settings settings_;
  peer_network_actor network_;
};

struct two_nodes {
  using entries = std::vector<std::string>;

  two_nodes() {
    a.learn_of(b);
    b.learn_of(a);
  }

  void link() {
    a.send("b", "first");
    REQUIRE(b.journal.await(1) == entries{"first"});
  }

  linked_node a{"a"};
  linked_node b{"b"};
};

TEST_CASE_METHOD(two_nodes, "nodes that dial each other at once lose and reorder nothing") {
  static_cast<void>(GENERATE(range(0, 20)));
  entries sent;
  for (int number = 0; number < 50; ++number) {
    sent.push_back(std::to_string(number));
    a.send("b", sent.back());
    b.send("a", sent.back());
  }
  CHECK(a.journal.await(sent.size()) == sent);
  CHECK(b.journal.await(sent.size()) == sent);
}

TEST_CASE_METHOD(two_nodes, "a frame of many windows arrives whole, and in its turn") {
  std::string large;
  while (large.size() < 5 * multiplexer::window_bytes) {
    large += std::to_string(large.size());
  }
  const entries sent{"", large, "after"};
  for (const std::string& text : sent) {
    a.send("b", text);
    b.send("a", text);
  }
  CHECK((a.journal.await(3) == sent));
  CHECK((b.journal.await(3) == sent));
}

TEST_CASE_METHOD(two_nodes, "a channel without a listener drops its frames") {
  for (const std::string node : {"a", "b"}) {
    a.send(node, "unheard", channel::admin);
    a.send(node, "heard");
  }
  CHECK(a.journal.await(1) == entries{"heard"});
  CHECK(b.journal.await(1) == entries{"heard"});
}

TEST_CASE_METHOD(two_nodes, "a node of unknown address is lost") {
  a.send("c", "anything");
  CHECK(a.journal.await(1) == entries{"lost c"});
}

TEST_CASE_METHOD(two_nodes, "too much unread breaks the link at both ends, and a new one follows") {
  link();
  a.send("b", std::string(multiplexer::waiting_limit_bytes, 'x'));
  a.send("b", "later");
  CHECK(a.journal.await(1) == entries{"lost b"});
  CHECK(b.journal.await(2) == entries{"lost a", "later"});
}

TEST_CASE_METHOD(two_nodes, "a network that is killed loses its links, and the next links again") {
  link();
  linked_node& victim = GENERATE(true, false) ? a : b;
  linked_node& other = &victim == &a ? b : a;
  victim.kill();
  CHECK(a.journal.await(1) == entries{"lost b"});
  CHECK(b.journal.await(1) == entries{"lost a"});
  victim.start();
  victim.learn_of(other);
  CHECK(victim.journal.await(1).front().starts_with("lost"));
  link();
}

} // namespace
} // namespace troupe::actors

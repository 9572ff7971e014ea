#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <random>

#include <catch2/catch.hpp>

#include "cluster/metering/limit_check.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

constexpr double token_limit = 6000;
constexpr duration lease_step = 20ms;
constexpr std::chrono::duration<double> one_minute = 1min;
const allowance_id token_allowance{"search", allowance_kind::tokens};
const allowance_id sold_allowance{"search", allowance_kind::provisioned, "chat"};

/// Ingresses in virtual time, whose links delay and lose reports but keep their order.
class ingress_group {
public:
  ingress_group(std::size_t count, std::uint64_t seed) : random_(seed), sides_(count) {
    for (std::size_t node = 0; node < count; ++node) {
      books_.emplace_back(++incarnations_);
    }
    split(sides_);
    pass(2s);
  }

  double loss = 0;
  duration longest_delay = lease_step;

  /// Nodes reach each other if they have the same number here.
  void split(std::vector<int> sides) {
    sides_ = std::move(sides);
    for (std::size_t node = 0; node < size(); ++node) {
      follow(node);
    }
  }

  void restart(std::size_t node) {
    books_[node] = lease_book(++incarnations_);
    follow(node);
  }

  bool offer(std::size_t node, double tokens) {
    const std::array needs{1.0, tokens, 0.0};
    if (check_limits(books_[node], "search", needs, now_)) {
      return false;
    }
    books_[node].spend(token_allowance, tokens, now_);
    admitted_ += tokens;
    level_ += tokens;
    peak_ = std::max(peak_, level_);
    return true;
  }

  bool is_guaranteed(std::size_t node, double units) {
    const bool has_room = books_[node].find(sold_allowance, now_)->room() > 0;
    books_[node].spend(sold_allowance, has_room ? units : 0, now_);
    return has_room;
  }

  /// Returns the tokens admitted meanwhile, as a multiple of the limit for that time.
  double pass(
      duration time, const std::function<void()>& each_step = [] {}) {
    const double before = admitted_;
    for (const time_point end = now_ + time; now_ < end; now_ += lease_step) {
      level_ = std::max(0.0, level_ - (token_limit * lease_step / one_minute));
      exchange();
      each_step();
    }
    return (admitted_ - before) / (token_limit * time / one_minute);
  }

  /// Offers each of the nodes far more than the limit.
  double flood(duration time, const std::vector<std::size_t>& nodes, double tokens = 20) {
    return pass(time, [&] {
      for (const std::size_t node : nodes) {
        while (offer(node, tokens)) {
        }
      }
    });
  }

  std::size_t draw(std::size_t count) { return random_() % count; }
  [[nodiscard]] std::size_t size() const { return books_.size(); }
  /// The depth that one bucket would have needed to admit the same.
  [[nodiscard]] double peak() const { return peak_; }

private:
  struct report_in_flight {
    time_point due;
    lease_report report;
  };

  void follow(std::size_t node) {
    lease_terms terms{.rates = {{token_allowance, token_limit}, {sold_allowance, token_limit}}};
    for (std::size_t peer = 0; peer < size(); ++peer) {
      if (peer != node) {
        terms.peers.insert(std::to_string(peer));
      }
    }
    terms.has_majority = 2 * std::ranges::count(sides_, sides_[node]) > std::ssize(sides_);
    books_[node].follow(terms, now_);
  }

  void exchange() {
    for (auto& [ends, link] : links_) {
      for (; !link.empty() && link.front().due <= now_; link.pop_front()) {
        books_[ends.second].hear(std::to_string(ends.first), link.front().report, now_);
      }
    }
    for (std::size_t node = 0; node < size(); ++node) {
      for (auto& [name, report] : books_[node].take_reports(now_)) {
        const std::size_t peer = std::stoul(name);
        if (sides_[node] == sides_[peer] && static_cast<double>(draw(1000)) >= 1000 * loss) {
          const duration delay(draw(longest_delay.count()));
          links_[{node, peer}].push_back({now_ + delay, std::move(report)});
        }
      }
    }
  }

  std::mt19937_64 random_;
  std::vector<int> sides_;
  std::vector<lease_book> books_;
  std::map<std::pair<std::size_t, std::size_t>, std::deque<report_in_flight>> links_;
  time_point now_ = time_point(1h);
  std::uint64_t incarnations_ = 0;
  double admitted_ = 0;
  double level_ = 0;
  double peak_ = 0;
};

std::vector<std::size_t> some_ingresses(ingress_group& group) {
  std::vector<std::size_t> nodes{group.draw(group.size())};
  for (std::size_t node = 0; node < group.size(); ++node) {
    if (node != nodes.front() && group.draw(2) == 0) {
      nodes.push_back(node);
    }
  }
  return nodes;
}

TEST_CASE("however traffic is spread, the sum stays within the limit and reaches it") {
  const std::uint64_t seed = GENERATE(range(0, 12));
  CAPTURE(seed);
  ingress_group group(2 + (seed % 4), seed);
  group.loss = seed % 3 == 0 ? 0 : 0.15;
  group.longest_delay = seed % 2 == 0 ? 20ms : 200ms;
  const auto tokens = static_cast<double>(5 + group.draw(100));
  group.pass(3s, [&] {
    for (std::size_t node = 0; node < group.size(); ++node) {
      while (group.offer(node, tokens)) {
      }
    }
  });
  double rate = 0;
  for (int phase = 0; phase < 6; ++phase) {
    rate += group.flood(20s, some_ingresses(group), tokens) / 6;
  }
  CHECK(rate > 0.95);
  const double one_request_each = tokens * static_cast<double>(group.size() - 1);
  CHECK(group.peak() <= (1.02 * token_limit) + one_request_each);
}

TEST_CASE("one ingress of several soon has the whole burst, and then the whole rate") {
  const std::size_t count = GENERATE(1, 2, 3, 8);
  ingress_group group(count, 1);
  group.flood(4s, {0});
  CHECK(group.peak() > 0.99 * token_limit);
  CHECK(group.flood(30s, {0}) == Approx(1).margin(0.02));
  CHECK(group.flood(30s, {count - 1}) == Approx(1).margin(0.02));
}

TEST_CASE("ingresses that are cut off from each other go on from their last shares") {
  ingress_group group(2, 1);
  SECTION("which are equal for a tenant that was idle") {
    group.split({0, 1});
    group.flood(30s, {0, 1});
    CHECK(group.flood(60s, {0, 1}) == Approx(1).margin(0.02));
    CHECK(group.peak() <= 1.03 * token_limit);
    CHECK(group.flood(60s, {0}) == Approx(0.5).margin(0.02));
  }
  SECTION("which is all for the one that the tenant used") {
    group.flood(10s, {0});
    group.split({0, 1});
    CHECK(group.flood(10s, {0, 1}) == Approx(1).margin(0.1));
    CHECK(group.flood(60s, {0}) == Approx(1).margin(0.05));
    // The other cannot tell this from a death, and must not leave the tenant with nothing.
    group.flood(5s, {1});
    CHECK(group.flood(60s, {1}) == Approx(0.5).margin(0.02));
  }
}

TEST_CASE("a majority takes back the share of a dead ingress when its lease has run out") {
  ingress_group group(3, 1);
  group.flood(10s, {0});
  group.split({0, 1, 1});
  CHECK(group.flood(lease_term, {1, 2}) < 0.3);
  group.flood(5s, {1, 2});
  CHECK(group.flood(60s, {1}) == Approx(1).margin(0.02));
  CHECK(group.peak() <= 1.03 * token_limit);
}

TEST_CASE("an ingress that restarts does not forgive what it had admitted") {
  const std::size_t count = GENERATE(2, 4);
  ingress_group group(count, 1);
  group.flood(5s, {0});
  group.restart(0);
  group.pass(1s);
  group.flood(30s, {0, 1});
  CHECK(group.peak() <= 1.03 * token_limit);
}

TEST_CASE("under partitions, restarts and loss the overshoot is bounded, and ends with them") {
  const std::uint64_t seed = GENERATE(range(0, 8));
  CAPTURE(seed);
  ingress_group group(2 + (seed % 4), seed);
  group.loss = 0.1;
  group.longest_delay = 100ms;
  double rate = 0;
  constexpr int phases = 10;
  for (int phase = 0; phase < phases; ++phase) {
    std::vector<int> sides(group.size());
    std::ranges::generate(sides, [&] { return static_cast<int>(group.draw(3) / 2); });
    group.split(sides);
    if (group.draw(4) == 0) {
      group.restart(group.draw(group.size()));
    }
    rate += group.flood(18s, some_ingresses(group)) / phases;
  }
  // There are never more than two sides.
  CHECK(rate <= 2);

  group.split(std::vector<int>(group.size()));
  const std::vector<std::size_t> nodes = some_ingresses(group);
  group.flood(70s, nodes);
  CHECK(group.flood(30s, nodes) == Approx(1).margin(0.05));
}

TEST_CASE("a tenant within its provisioned rate always gets it, whatever befalls the ingresses") {
  const std::uint64_t seed = GENERATE(range(0, 8));
  CAPTURE(seed);
  ingress_group group(1 + (seed % 4), seed);
  group.loss = 0.2;
  group.longest_delay = 200ms;
  constexpr double price = 50;
  constexpr double kept_to = 0.95 * token_limit;
  double credit = kept_to;
  int refused = 0;
  for (int phase = 0; phase < 8; ++phase) {
    std::vector<int> sides(group.size());
    std::ranges::generate(sides, [&] { return static_cast<int>(group.draw(4) / 3); });
    group.split(sides);
    if (group.draw(4) == 0) {
      group.restart(group.draw(group.size()));
    }
    const std::vector<std::size_t> nodes = some_ingresses(group);
    const std::size_t steps_between_bursts = 1 + group.draw(500);
    group.pass(20s, [&] {
      credit = std::min(kept_to, credit + (kept_to * lease_step / one_minute));
      const bool bursts = group.draw(steps_between_bursts) == 0;
      while (bursts && credit >= price) {
        credit -= price;
        refused += group.is_guaranteed(nodes[group.draw(nodes.size())], price) ? 0 : 1;
      }
    });
  }
  CHECK(refused == 0);
}

TEST_CASE("a flood through several ingresses is guaranteed the provisioned rate and no more") {
  ingress_group group(3, 1);
  double guaranteed = 0;
  const auto flood = [&] {
    for (std::size_t node = 0; node < group.size(); ++node) {
      guaranteed += group.is_guaranteed(node, 20) ? 20 : 0;
    }
  };
  group.pass(2min, flood);
  CHECK(guaranteed == Approx(3 * token_limit).epsilon(0.02));
}

TEST_CASE("an ingress that has shut down keeps no share, and one that has crashed does") {
  cluster_view view{.self = "a"};
  for (const char* name : {"a", "crashed", "stopped", "worker"}) {
    view.nodes.push_back({.status = {.settings = {.name = name, .http = config::host_port{}}},
                          .state = node_state::up});
  }
  view.nodes[1].state = node_state::down;
  view.nodes[2].state = node_state::down;
  view.nodes[2].status.is_stopping = true;
  view.nodes[3].status.settings.http.reset();
  CHECK(lease_terms_in(view).peers == std::set<std::string>{"crashed"});
  CHECK(lease_terms_in(view).has_majority);
  view.nodes[3].state = node_state::down;
  CHECK_FALSE(lease_terms_in(view).has_majority);
}

} // namespace
} // namespace troupe::cluster

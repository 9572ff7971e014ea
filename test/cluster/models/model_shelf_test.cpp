#include "cluster/models/model_shelf.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using config::runtime_kind;

/// Nodes a, b and c, whose statuses reach each other at once, and whose orders end when told to.
class shelves {
public:
  struct node {
    node_view shown;
    std::optional<model_shelf> shelf;
    std::optional<fetch_order> order;
    std::vector<std::string> events;
  };

  explicit shelves(const std::string& model, std::string_view ingresses = "abc") {
    desired.endpoints = {{{.name = "e", .model = model}, 1, 1}};
    for (const char letter : {'a', 'b', 'c'}) {
      node_view& shown = nodes[letter].shown;
      shown = {.status = {.settings = {std::string(1, letter)}}, .state = node_state::up};
      if (ingresses.find(letter) != std::string_view::npos) {
        shown.status.settings.http = config::host_port{"127.0.0.1", 8000};
      }
    }
  }

  void run(duration passed = {}) {
    now += passed;
    for (int round = 0; round < 4; ++round) {
      for (auto& [name, each] : nodes) {
        if (each.shown.is_alive()) {
          const cluster_view view = view_of(name);
          if (!each.shelf) {
            each.shelf.emplace(view);
          }
          note(each, each.shelf->follow(view, now));
        }
      }
    }
  }

  void end(char name, fetch_result result) {
    node& each = nodes[name];
    REQUIRE(each.order);
    const model_edition edition = std::exchange(each.order, std::nullopt)->edition;
    note(each, each.shelf->end_fetch(edition, std::move(result), now));
    run();
  }

  void finds(char name, const std::string& version) {
    end(name, fetched_model{.source = {version}, .version = version, .is_original = true});
  }
  void lacks(char name) { end(name, fetch_failure{"no such file", true}); }

  /// The version that it serves, or nothing.
  std::string serves(char name) {
    const auto sources = nodes[name].shelf->sources();
    const auto found = sources.find(source_key(latest()));
    return found == sources.end() ? "" : found->second.folder;
  }

  std::string error(char name) { return nodes[name].shown.status.claims.back().error.value_or(""); }

  /// The version that it has been told to get, and from whom.
  std::string seeks(char name) {
    const auto& order = nodes[name].order;
    const auto* task = order ? std::get_if<find_version>(&order->task) : nullptr;
    return task == nullptr ? "" : task->version + " from " + task->holder;
  }

  void note(node& each, shelf_effects effects) {
    for (auto& effect : effects) {
      if (auto* order = std::get_if<fetch_order>(&effect)) {
        REQUIRE_FALSE(each.order);
        each.order = std::move(*order);
      } else {
        each.events.push_back(std::get<event>(effect).kind);
      }
    }
    each.shown.status.claims = each.shelf->claims();
    each.shown.status.models = each.shelf->summaries();
  }

  [[nodiscard]] cluster_view view_of(char name) const {
    cluster_view view{.self = std::string(1, name), .order = node_order{.desired = desired}};
    for (const auto& [other, each] : nodes) {
      view.nodes.push_back(each.shown);
      if (other != name && (other == cut_off || name == cut_off)) {
        view.nodes.back().state = node_state::down;
      }
    }
    return view;
  }

  [[nodiscard]] model_edition latest() const {
    return {"e", desired.endpoints[0].revision, desired.endpoints[0].settings.model};
  }

  desired_state desired;
  std::map<char, node> nodes;
  char cut_off = 0;
  time_point now;
};

TEST_CASE("a version is remembered from its finding until its endpoint is deleted") {
  shelves run("/m", "a");
  run.run();
  const model_shelf& shelf = run.nodes['a'].shelf.value();
  CHECK_FALSE(shelf.versions_found());
  run.finds('a', "v1");
  CHECK(shelf.versions_found() == std::set<std::string>{"v1"});
  run.desired.endpoints.clear();
  run.run();
  CHECK(shelf.versions_found() == std::set<std::string>{});
}

TEST_CASE("a path on one node is copied by the nodes that need it, and none reports an error") {
  shelves run("/m", "a");
  run.run();
  run.lacks('a');
  run.lacks('b');
  CHECK(run.error('a').empty());
  CHECK(run.nodes['a'].shown.status.models.empty());
  run.finds('c', "v1");
  CHECK(run.seeks('a') == "v1 from c");
  CHECK_FALSE(run.nodes['b'].order);
  run.finds('a', "v1");
  CHECK(run.serves('a') == "v1");

  run.nodes['b'].shown.status.assignments = {{{"e", 0}, 1, run.desired.endpoints[0].settings}};
  run.run();
  const std::string first = run.seeks('b');
  run.end('b', fetch_failure{"the link broke"});
  CHECK(run.error('b') == "the link broke");
  run.run(1s);
  CHECK(std::set{first, run.seeks('b')} == std::set<std::string>{"v1 from a", "v1 from c"});

  run.desired.endpoints.clear();
  run.nodes['b'].shown.status.assignments.clear();
  run.run();
  CHECK(run.nodes['c'].shelf->versions_held().empty());
}

TEST_CASE("where no node can give a path, each tells the most useful error") {
  shelves run("/m");
  run.run();
  run.lacks('a');
  run.lacks('b');
  SECTION("none has it") {
    run.lacks('c');
    CHECK(run.error('a') == "no such file; no other live node has it either");
    run.run(1s);
    CHECK_FALSE(run.error('a').empty());
  }
  SECTION("one has files that cannot be served") {
    run.end('c', fetch_failure{"it is empty"});
    CHECK(run.error('a') == "on node c: it is empty");
    CHECK(run.nodes['a'].shown.status.models.at(0).error == run.error('a'));
  }
}

TEST_CASE("different files at one path are served by nobody, until one is put right") {
  shelves run("/m");
  run.run();
  run.finds('a', "old");
  CHECK(run.serves('a').empty());
  run.lacks('b');
  run.finds('c', "new");
  for (const char name : {'a', 'b', 'c'}) {
    CHECK(run.serves(name).empty());
    CHECK_THAT(run.error(name), Contains("have different files at /m"));
  }
  run.run(1s);
  run.finds('a', "new");
  CHECK(run.serves('a') == "new");
  CHECK(run.error('a').empty());
}

TEST_CASE("a node that comes later takes the cluster's version, whatever it has itself") {
  shelves run("/m");
  run.nodes['a'].shown.state = node_state::down;
  run.run();
  run.finds('b', "v1");
  run.finds('c', "v1");
  run.nodes['a'].shown.state = node_state::up;
  run.run();
  CHECK_THAT(run.seeks('a'), Contains("v1 from"));
}

TEST_CASE("a name that moves between two lookups has one version on all nodes") {
  shelves run("models:/m@champion");
  run.run();
  run.finds('b', "v2");
  CHECK(run.serves('b').empty());
  SECTION("the first node's") {
    run.finds('a', "v1");
    CHECK(run.serves('a') == "v1");
    CHECK(run.seeks('b') == "v1 from a");
  }
  SECTION("or another's, if the first is slow") {
    run.run(3s);
    CHECK(run.serves('b') == "v2");
    run.finds('a', "v1");
    CHECK(run.seeks('a') == "v2 from b");
  }
}

TEST_CASE(
    "a node that says nothing is waited for only a moment, but a joining one until it is down") {
  shelves run("/m");
  run.nodes['c'].shown.state = node_state::joining;
  run.run();
  run.finds('a', "v1");
  run.finds('b', "v1");
  run.run(4s);
  CHECK(run.serves('a').empty());

  cluster_view view = run.view_of('a');
  view.nodes[2].state = node_state::up;
  view.nodes[2].up_since = run.now;
  model_shelf& shelf = *run.nodes['a'].shelf;
  CHECK(shelf.follow(view, run.now + 2s).empty());
  CHECK(shelf.sources().empty());
  CHECK(shelf.follow(view, run.now + 3s).empty());
  CHECK(shelf.sources().size() == 1);
}

TEST_CASE("after a partition the first holder's version stands, and the change is told") {
  shelves run("s3://bucket/m");
  run.cut_off = 'c';
  run.run();
  run.finds('a', "v1");
  run.finds('c', "v2");
  CHECK(run.serves('c') == "v2");
  run.cut_off = 0;
  run.run();
  CHECK(run.serves('c').empty());
  CHECK(run.seeks('c') == "v1 from a");
  run.finds('c', "v1");
  CHECK(run.nodes['c'].events == std::vector<std::string>{"model_changed"});
}

TEST_CASE("a copy from an earlier run counts only if no node has the path") {
  shelves run("/m");
  run.run();
  run.end('a', fetched_model{.source = {"old"}, .version = "old", .is_remembered = true});
  run.lacks('b');
  SECTION("none has") {
    run.lacks('c');
    CHECK(run.serves('a') == "old");
  }
  SECTION("one has") {
    run.finds('c', "new");
    CHECK(run.seeks('a') == "new from c");
  }
}

TEST_CASE("a node whose files are changed gets the deployed ones back, and a revision looks anew") {
  shelves run("/m", "ac");
  run.run();
  run.finds('a', "v1");
  run.lacks('b');
  run.finds('c', "v1");
  run.note(run.nodes['a'], run.nodes['a'].shelf->spoil("v1"));
  run.run();
  CHECK(run.serves('a').empty());
  CHECK(run.seeks('a') == "v1 from c");
  run.finds('a', "v1");

  run.desired.endpoints[0].revision = 2;
  run.run();
  CHECK(run.serves('c').empty());
  CHECK(std::holds_alternative<find_any>(run.nodes['c'].order.value().task));
}

TEST_CASE("an environment is built only for a replica, and its failure spares the files") {
  shelves run("owner/m", "a");
  run.run();
  run.end('a', fetched_model{.source = {.folder = "v1", .runtime = runtime_kind::mlflow}});
  CHECK(run.serves('a') == "v1");
  CHECK_FALSE(run.nodes['a'].order);
  run.nodes['a'].shown.status.assignments = {{{"e", 0}, 1, run.desired.endpoints[0].settings}};
  run.run();
  CHECK(std::holds_alternative<prepare_model>(run.nodes['a'].order.value().task));
  run.end('a', fetch_failure{"no such package"});
  CHECK(run.error('a') == "no such package");
  CHECK(run.serves('a') == "v1");
}

TEST_CASE("an edition's files are kept without a worker, and until its heir has its own") {
  shelves run("https://host/m.onnx?signature=secret", "a");
  const model_edition first{"e", 1, "https://host/m.onnx"};
  const auto needs = [&](char name) { return run.nodes[name].shelf->needs(); };
  run.run();
  CHECK_FALSE(needs('a').is_idle);
  CHECK(needs('a').keeps(first, true));
  run.finds('a', "v1");
  CHECK(needs('a').is_idle);
  CHECK(needs('a').keeps(first, false));
  CHECK_FALSE(needs('a').keeps(first, true));

  run.desired.endpoints[0].revision = 2;
  run.run();
  CHECK(needs('a').keeps(first, false));
  SECTION("the new revision is found") {
    run.finds('a', "v2");
    CHECK_FALSE(needs('a').keeps(first, false));
    // It has no replica now, so it has not looked.
    CHECK(needs('b').keeps(first, false));
  }
  SECTION("it fails, perhaps for lack of room") {
    run.end('a', fetch_failure{"the disk is full"});
    CHECK_FALSE(needs('a').keeps(first, false));
  }
  SECTION("the endpoint gets another model") {
    run.desired.endpoints[0] = {{.name = "e", .model = "https://host/other.onnx"}, 3, 3};
    run.nodes['a'].order.reset();
    run.run();
    CHECK_FALSE(needs('b').keeps(first, false));
  }
  SECTION("it is deleted") {
    run.desired.endpoints.clear();
    run.run();
    CHECK_FALSE(needs('a').keeps(first, false));
  }
}

TEST_CASE("a remote model is never fetched, and a new shelf takes over what is held") {
  shelves run("gpt-5", "a");
  run.desired.endpoints[0].settings.runtime.kind = runtime_kind::remote;
  run.run();
  CHECK_FALSE(run.nodes['a'].order);
  CHECK(run.nodes['a'].shelf->sources().begin()->second.runtime == runtime_kind::remote);

  shelves other("owner/m", "a");
  other.run();
  other.end('a', fetched_model{.source = {"v1"}, .parameters = 7, .version = "v1"});
  cluster_view view = other.view_of('a');
  view.sources = other.nodes['a'].shelf->sources();
  model_shelf heir(view);
  CHECK(heir.follow(view, other.now).empty());
  CHECK(heir.summaries() == view.own().models);
  CHECK(heir.claims() == view.own().claims);
}

} // namespace
} // namespace troupe::cluster

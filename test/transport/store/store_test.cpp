#include <catch2/catch.hpp>

#include "test/transport/store/stored_states.hpp"
#include "test/transport/store/test_stores.hpp"
#include "transport/store/backup_file.hpp"
#include "transport/store/sqlite_import.hpp"

namespace troupe::transport::store {
namespace {

using namespace std::string_literals;
using Catch::Contains;

TEMPLATE_TEST_CASE("a store keeps any bytes by key", "", in_sqlite, in_etcd) {
  const TestType place;
  const records kept{{"a", "\0\xff\n'"s}, {"a/1", ""}, {"a/ü'", "x"}, {"b", "yz"}};
  {
    const auto store = leader_in(place, "a");
    CHECK(store->list("").empty());
    store->save({{"a", "old"}, {"gone", "soon"}});
    record_changes changes(kept.begin(), kept.end());
    changes["gone"] = std::nullopt;
    store->save(changes);
  }
  const auto reader = place.open("b");
  CHECK(reader->list("") == kept);
  CHECK(reader->list("a/") == records{{"a/1", ""}, {"a/ü'", "x"}});
  CHECK(reader->load("a/1") == "");
  CHECK(reader->load("a/") == std::nullopt);
}

TEMPLATE_TEST_CASE("only the elected node can save", "", in_sqlite, in_etcd) {
  const TestType place;
  const auto first = leader_in(place, "a");
  auto second = place.open("b");
  CHECK_FALSE(second->campaign());
  CHECK_THROWS_AS(second->save({{"by", "b"}}), store_deposed);
  first->renew();
  first->save({{"by", "a"}});

  first->resign();
  REQUIRE(second->campaign());
  CHECK(second->load("by") == "a");
  second->save({{"by", "b"}});
  CHECK_THROWS_AS(first->save({{"by", "a"}}), store_deposed);
  CHECK_THROWS_AS(first->renew(), store_deposed);
  CHECK_FALSE(first->campaign());
  CHECK(first->load("by") == "b");

  second.reset();
  CHECK(first->campaign());
}

TEMPLATE_TEST_CASE("both stores take a save up to the same size", "", in_sqlite, in_etcd) {
  const TestType place;
  const auto store = leader_in(place, "a");
  const std::string largest(max_save_bytes - 1, 'x');
  store->save({{"k", largest}});
  CHECK_THROWS_WITH(store->save({{"k", largest + "y"}}), Contains("limit of 1048576"));
  CHECK(store->load("k").value().size() == largest.size());
}

TEMPLATE_TEST_CASE("a garbled state is an error, not an empty store", "", in_sqlite, in_etcd) {
  const TestType place;
  const auto store = leader_in(place, "a");
  store->save({{"state", "\xc1"}});
  CHECK_THROWS_AS(load_state(*store), store_error);
}

TEST_CASE("a file that is not ours is refused untouched") {
  const in_sqlite place;
  SECTION("a database") {
    place.execute("CREATE TABLE photos (name)");
  }
  SECTION("text") {
    std::ofstream(place.file) << std::string(1000, 'x');
  }
  const std::string before = place.everything();
  CHECK_THROWS_WITH(place.open("a"), Contains("cannot use the store " + place.file.string()));
  CHECK(place.everything() == before);
}

TEST_CASE("only its owner can read a new SQLite file") {
  const in_sqlite place;
  leader_in(place, "a");
  CHECK(fs::status(place.file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a leader that does not know it was replaced is fenced out") {
  const in_etcd place;
  const auto stale = leader_in(place, "a");
  const auto next = in_etcd::open(GENERATE("a", "b"));
  REQUIRE(next->usurp());
  next->save({{"by", "next"}});
  SECTION("when it saves") {
    CHECK_THROWS_AS(stale->save({{"by", "stale"}}), store_deposed);
  }
  SECTION("when it renews") {
    CHECK_THROWS_AS(stale->renew(), store_deposed);
  }
  SECTION("when it resigns") {
    stale->resign();
  }
  CHECK_FALSE(stale->campaign());
  next->renew();
  CHECK(next->load("by") == "next");
}

TEST_CASE("a restarted leader does not wait for its old lease") {
  const in_etcd place;
  const auto before_restart = leader_in(place, "a");
  CHECK(in_etcd::open("a")->campaign());
}

TEST_CASE("clusters share an existing etcd under their names") {
  const in_etcd place;
  const scratch_folder folder;
  const auto open = [&](const std::string& name) {
    const std::vector urls{running_etcd().access().urls.at(0) + "/"};
    return open_store({{.name = name, .etcd_urls = urls}, {.name = "a"}, folder.path}).store;
  };
  const auto one = open("one");
  const auto other = open("one-more");
  REQUIRE(one->campaign());
  REQUIRE(other->campaign());
  one->save(changes_for(format_1_state()));
  CHECK(other->list("").empty());
  CHECK(load_state(*open("one")) == format_1_state());
}

TEST_CASE("a SQLite file moves into etcd") {
  const in_sqlite old;
  old.fill_with_format_1();
  leader_in(old, "a")->save({{"usage/1", "kept"}});
  const in_etcd place;
  const auto importer = in_etcd::open("a");
  cluster::desired_state wanted = format_1_state();

  SECTION("that is empty") {}
  SECTION("that another leader has seeded") {
    const auto seeder = leader_in(place, "b");
    seeder->save(changes_for({.term = 20, .version = 1}));
    CHECK(import_sqlite_file(old.file, *importer).value().kind == "store_imported");
    CHECK_THROWS_AS(seeder->save(changes_for({.term = 20, .version = 2})), store_deposed);
    wanted.term = 20;
    // As if the node had died before the renaming.
    fs::rename(old.file.string() + ".old", old.file);
  }
  SECTION("where a revision means other settings") {
    leader_in(place, "b")->save(changes_for({.version = 1, .endpoints = {{{"chat"}, 9, 9}}}));
    wanted.version = 13;
    wanted.endpoints[0].version = 13;
    wanted.endpoints[0].revision = 13;
  }
  CHECK(import_sqlite_file(old.file, *importer).value().kind == "store_imported");
  CHECK(load_state(*importer) == wanted);
  CHECK(importer->load("usage/1") == "kept");
  CHECK_FALSE(fs::exists(old.file));
  CHECK(import_sqlite_file(old.file, *importer) == std::nullopt);
}

TEST_CASE("an import overwrites no change, and leaves a backup instead") {
  const in_sqlite old;
  old.fill_with_format_1();
  const in_etcd place;
  const auto leader = leader_in(place, "b");
  const cluster::desired_state changed{.term = 1, .version = 2};
  leader->save(changes_for(changed));

  const cluster::event event = import_sqlite_file(old.file, *in_etcd::open("a")).value();
  const std::string backup = old.file.string() + ".backup";
  CHECK(event.kind == "store_not_imported");
  CHECK_THAT(event.message, Contains(backup));
  CHECK(decode_backup(contents_of(backup)) == format_1_state());
  leader->renew();
  CHECK(load_state(*leader) == changed);
}

} // namespace
} // namespace troupe::transport::store

#include <catch2/catch.hpp>

#include "test/transport/store/stored_states.hpp"
#include "test/transport/store/test_stores.hpp"
#include "transport/store/backup_file.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::transport::store {
namespace {

using Catch::Contains;

TEMPLATE_TEST_CASE("a store of format 1 opens", "", in_sqlite, in_etcd) {
  const TestType place;
  place.fill_with_format_1();
  CHECK(load_state(*leader_in(place, "a")) == format_1_state());
}

TEMPLATE_TEST_CASE("a store has format 2 only while its state needs it", "", in_sqlite, in_etcd) {
  const TestType place;
  place.fill_with_format_1();
  cluster::desired_state calibrated = format_1_state();
  calibrated.endpoints[0].reference = format_2_state().endpoints[0].reference;
  leader_in(place, "a")->save(changes_for(calibrated));
  CHECK(place.has_format(1));
  leader_in(place, "a")->save(changes_for(format_2_state()));
  CHECK(load_state(*leader_in(place, "b")) == format_2_state());
  CHECK(place.has_format(2));
  leader_in(place, "a")->save(changes_for(format_3_state()));
  CHECK(load_state(*leader_in(place, "b")) == format_3_state());
  CHECK(place.has_format(3));
  leader_in(place, "a")->save(changes_for(format_4_state()));
  CHECK(load_state(*leader_in(place, "b")) == format_4_state());
  CHECK(place.has_format(4));
  leader_in(place, "a")->save(changes_for(format_1_state()));
  CHECK(place.has_format(1));
}

TEST_CASE("a SQLite store and a backup of format 2 open") {
  const in_sqlite place;
  fs::copy_file(format_2 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_2_state());
  CHECK(decode_backup(contents_of(format_2 / "cluster.backup")) == format_2_state());
  CHECK_THAT(encode_backup(format_2_state()), Catch::StartsWith("troupe-backup 2 "));
  CHECK_THAT(encode_backup(format_1_state()), Catch::StartsWith("troupe-backup 1 "));
}

TEST_CASE("a SQLite store and a backup of format 3 open") {
  const in_sqlite place;
  fs::copy_file(format_3 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_3_state());
  CHECK(decode_backup(contents_of(format_3 / "cluster.backup")) == format_3_state());
  CHECK_THAT(encode_backup(format_3_state()), Catch::StartsWith("troupe-backup 3 "));
}

TEST_CASE("a SQLite store, a backup and an endpoint's past load of format 4 open") {
  const in_sqlite place;
  fs::copy_file(format_4 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_4_state());
  CHECK(decode_backup(contents_of(format_4 / "cluster.backup")) == format_4_state());
  CHECK_THAT(encode_backup(format_4_state()), Catch::StartsWith("troupe-backup 4 "));
  CHECK(transport::wire::decode_scaling_memory(read_file_if_any(format_4 / "chat.load").value()) ==
        cluster::scaling_memory{{2'998'000, {0.5, -1, 12}}, {2'998'000, {3}}, 42.5});
}

TEST_CASE("a SQLite store and a backup of format 5 open") {
  const in_sqlite place;
  fs::copy_file(format_5 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_5_state());
  CHECK(decode_backup(contents_of(format_5 / "cluster.backup")) == format_5_state());
  CHECK_THAT(encode_backup(format_5_state()), Catch::StartsWith("troupe-backup 5 "));
}

TEST_CASE("a SQLite store and a backup of format 6 open") {
  const in_sqlite place;
  fs::copy_file(format_6 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_6_state());
  CHECK(decode_backup(contents_of(format_6 / "cluster.backup")) == format_6_state());
  CHECK_THAT(encode_backup(format_6_state()), Catch::StartsWith("troupe-backup 6 "));
}

TEST_CASE("a SQLite store and a backup of format 7 open") {
  const in_sqlite place;
  fs::copy_file(format_7 / "store.sqlite", place.file);
  CHECK(load_state(*leader_in(place, "a")) == format_7_state());
  CHECK(decode_backup(contents_of(format_7 / "cluster.backup")) == format_7_state());
  CHECK_THAT(encode_backup(format_7_state()), Catch::StartsWith("troupe-backup 7 "));
}

TEST_CASE("a node that may use no GPU is stored as that") {
  cluster::desired_state state = format_1_state();
  state.nodes.at(0).settings.gpus.emplace();
  CHECK(decode_backup(encode_backup(state)) == state);
}

TEMPLATE_TEST_CASE("a store of a later format is refused untouched", "", in_sqlite, in_etcd) {
  const TestType place;
  place.fill_with_format_1();
  place.raise_format();
  const std::string before = place.everything();
  const auto refusal = Contains("has format 8, and this release reads up to 7");
  CHECK_THROWS_WITH(place.open("a")->campaign(), refusal);
  CHECK_THROWS_WITH(place.open("a")->list(""), refusal);
  CHECK(place.everything() == before);
}

TEST_CASE("settings that are not used take no room, and empty ones that say something stay") {
  cluster::desired_state state{.endpoints = {{}}, .tenants = {{"all"}, {"none"}}};
  state.tenants[1].endpoints.emplace();
  CHECK(decode_backup(encode_backup(state)) == state);

  // As many as the first release could store.
  state.tenants.assign(11'000, {"tenant-1234", std::string(64, 'a')});
  CHECK(encode_backup(state).size() < max_save_bytes);
}

TEST_CASE("a backup of format 1 opens") {
  CHECK(decode_backup(contents_of(format_1 / "cluster.backup")) == format_1_state());
}

TEST_CASE("a backup is read whole or refused") {
  const std::string file = encode_backup(format_1_state());
  CHECK(decode_backup(file) == format_1_state());
  for (std::size_t index = 0; index < file.size(); ++index) {
    std::string flipped = file;
    flipped[index] ^= 1;
    CHECK_THROWS_AS(decode_backup(flipped), backup_error);
    CHECK_THROWS_AS(decode_backup(file.substr(0, index)), backup_error);
  }
  CHECK_THROWS_WITH(decode_backup("troupe-backup 8 of another shape"), Contains("has format 8"));
}

} // namespace
} // namespace troupe::transport::store

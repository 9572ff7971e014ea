#include <sqlite3.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <random>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "transport/files/durable_file.hpp"
#include "transport/socket/listener.hpp"
#include "transport/store/backup_file.hpp"
#include "transport/store/etcd_server.hpp"
#include "transport/store/etcd_store.hpp"
#include "transport/store/open_store.hpp"
#include "transport/store/sqlite_import.hpp"
#include "transport/store/sqlite_store.hpp"
#include "transport/store/state_record.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::transport::store {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using Catch::Contains;

/// Written by the first release. Never change these files: users have their likes.
const fs::path format_1 = fs::path(TROUPE_SOURCE_DIR) / "test/transport/store/format-1";

/// What those files hold. No field of that release has its default.
cluster::desired_state format_1_state() {
  const config::node_settings node{.name = "a",
                                   .address = {"10.0.0.1", 7400},
                                   .listen = {{"0.0.0.0", 7401}},
                                   .http = {{"::1", 8000}},
                                   .admin_http = {{"localhost", 8001}},
                                   .controller = true,
                                   .rack = "r1",
                                   .region = "west",
                                   .labels = {{"disk", "fast"}},
                                   .cpus = 8,
                                   .memory_bytes = 1ULL << 35U};
  const config::endpoint_settings endpoint{.name = "chat",
                                           .model = "maker/model@main",
                                           .replicas = {2, 5},
                                           .device = config::device_choice::cpu,
                                           .quantize = config::quantize_choice::int8,
                                           .max_context = 4096,
                                           .kv_blocks = 512,
                                           .resources = {4, 1ULL << 33U},
                                           .node_labels = {{"disk", "fast"}},
                                           .env = {{"GREETING", "grüß"}}};
  return {.term = 7,
          .version = 12,
          .nodes = {{node, cluster::drain_mode::forced}},
          .endpoints = {{endpoint, 11, 9}},
          .tenants = {{"search", std::string(64, 'a')}},
          .tokens = {{"pager", std::string(64, 'b'), cluster::admin_role::operate}}};
}

/// Likewise, of the release that brought format 2.
const fs::path format_2 = format_1.parent_path() / "format-2";

cluster::desired_state format_2_state() {
  cluster::desired_state state = format_1_state();
  cluster::endpoint_record& endpoint = state.endpoints[0];
  endpoint.settings.targets = {1.5, 20};
  endpoint.reference = {"chat-0 on a", {0.1, 0.2, 0.3, 0.4, 0.5, 256}, {1, 2, 3, 4, 5, 6.5}};
  endpoint.ratings = {{"a", "maker/model@main", config::quantize_choice::int8, 4, 87.5}};
  config::tenant_settings& tenant = state.tenants[0];
  tenant.keys = {{"ci", std::string(64, 'c'), 1'800'000'000}, {"ci", std::string(64, 'd')}};
  tenant.endpoints = {"chat"};
  tenant.limits = {600, 100'000, 50.5};
  tenant.provisioned = {{"chat", 100}};
  return state;
}

const fs::path format_3 = format_1.parent_path() / "format-3";

cluster::desired_state format_3_state() {
  cluster::desired_state state = format_2_state();
  state.default_endpoint = "chat";
  state.endpoints[0].settings.runtime = {.kind = config::runtime_kind::command,
                                         .independent_rows = true,
                                         .hang_timeout_seconds = 45,
                                         .command = {"server", "--port={port}"},
                                         .protocol = config::outside_protocol::open_inference,
                                         .probe = config::probe_settings{"/probe", "{}"},
                                         .slots = 3,
                                         .url = "https://models.example/v1",
                                         .key_env = "MODEL_KEY"};
  return state;
}

const fs::path format_4 = format_1.parent_path() / "format-4";

cluster::desired_state format_4_state() {
  cluster::desired_state state = format_3_state();
  cluster::endpoint_record& endpoint = state.endpoints[0];
  endpoint.previous = {endpoint.settings, 2, "abc", "it cannot start", 5};
  endpoint.settings.replicas.min = 0;
  endpoint.settings.scaling = {config::replica_range{0, 64}, 8, 90, 10};
  endpoint.weights = "def";
  endpoint.rollout = {.id = 5, .percent = 25, .goal = 50, .makes_room = true, .is_rollback = true};
  return state;
}

const fs::path format_5 = format_1.parent_path() / "format-5";

cluster::desired_state format_5_state() {
  cluster::desired_state state = format_4_state();
  state.nodes.at(0).settings.gpus = {0, 3};
  config::endpoint_settings& settings = state.endpoints[0].settings;
  settings.device = config::device_choice::cuda;
  settings.resources.gpus = 0.5;
  settings.tensor_parallel = 2;
  settings.prefill_tensor_parallel = 4;
  return state;
}

std::string contents_of(const fs::path& file) {
  const std::vector<char> bytes = read_file_if_any(file).value();
  return {bytes.begin(), bytes.end()};
}

struct scratch_folder {
  scratch_folder() {
    std::string name = fs::temp_directory_path() / "troupe-store-XXXXXX";
    path = ::mkdtemp(name.data());
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() { fs::remove_all(path); }

  fs::path path;
};

struct in_sqlite {
  [[nodiscard]] std::unique_ptr<record_store> open(const std::string& /*node*/) const {
    return open_sqlite_store(file);
  }

  void fill_with_format_1() const { fs::copy_file(format_1 / "store.sqlite", file); }
  void raise_format() const { execute("PRAGMA user_version = 6"); }
  [[nodiscard]] std::string everything() const { return contents_of(file); }

  /// The last byte of `user_version` in the file's header.
  [[nodiscard]] bool has_format(int format) const { return everything().at(63) == format; }

  void execute(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open(file.c_str(), &database);
    REQUIRE(sqlite3_exec(database, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
    sqlite3_close(database);
  }

  scratch_folder folder;
  fs::path file = folder.path / "store.sqlite";
};

/// Below the ports that the kernel gives to outgoing connections.
config::host_port address_with_free_etcd_ports() {
  std::random_device random;
  while (true) {
    const auto port = static_cast<std::uint16_t>(10000 + (random() % 9000));
    try {
      listen_on("127.0.0.1", port + 1);
      listen_on("127.0.0.1", port + 2);
      return {"127.0.0.1", port};
    } catch (const std::runtime_error&) {
      continue;
    }
  }
}

/// A real one, of one member, which all tests share.
const store_site& running_etcd() {
  static const scratch_folder folder;
  static const store_site site{
      {.name = "test"}, {.name = "a", .address = address_with_free_etcd_ports()}, folder.path};
  static const etcd_server server(site);
  return site;
}

struct in_etcd {
  in_etcd() {
    // Every key that begins with a slash.
    call("/v3/kv/deleterange", {{"key", "Lw=="}, {"range_end", "MA=="}});
  }

  [[nodiscard]] static std::unique_ptr<etcd_store> open(const std::string& node) {
    return std::make_unique<etcd_store>(running_etcd().access(), "/troupe/", node);
  }

  static void fill_with_format_1() {
    call("/v3/kv/txn", nlohmann::json::parse(contents_of(format_1 / "etcd.json")));
  }

  /// Sets `/troupe/format` to 6.
  static void raise_format() {
    call("/v3/kv/put", {{"key", "L3Ryb3VwZS9mb3JtYXQ="}, {"value", "Ng=="}});
  }

  [[nodiscard]] static std::string everything() {
    return call("/v3/kv/range", {{"key", "Lw=="}, {"range_end", "MA=="}}).at("kvs").dump();
  }

  [[nodiscard]] static bool has_format(int format) {
    const nlohmann::json found = call("/v3/kv/range", {{"key", "L3Ryb3VwZS9mb3JtYXQ="}});
    return found.at("kvs").at(0).at("value") ==
           std::array{"MQ==", "Mg==", "Mw==", "NA=="}.at(format - 1);
  }

  static nlohmann::json call(const std::string& path, const nlohmann::json& request) {
    return etcd_client(running_etcd().access())
        .call(path, request, std::chrono::steady_clock::now() + 2min);
  }
};

template <class Place>
auto leader_in(const Place& place, const std::string& node) {
  auto store = place.open(node);
  REQUIRE(store->campaign());
  return store;
}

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
  const auto refusal = Contains("has format 6, and this release reads up to 5");
  CHECK_THROWS_WITH(place.open("a")->campaign(), refusal);
  CHECK_THROWS_WITH(place.open("a")->list(""), refusal);
  CHECK(place.everything() == before);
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
  CHECK_THROWS_WITH(decode_backup("troupe-backup 6 of another shape"), Contains("has format 6"));
}

} // namespace
} // namespace troupe::transport::store

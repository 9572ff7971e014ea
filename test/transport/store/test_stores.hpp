#pragma once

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
#include "transport/store/etcd_server.hpp"
#include "transport/store/etcd_store.hpp"
#include "transport/store/open_store.hpp"
#include "transport/store/sqlite_store.hpp"
#include "transport/store/state_record.hpp"

// Real stores of both kinds, in scratch folders.

namespace troupe::transport::store {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

inline std::string contents_of(const fs::path& file) {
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
  void raise_format() const { execute("PRAGMA user_version = 8"); }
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
inline config::host_port address_with_free_etcd_ports() {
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
inline const store_site& running_etcd() {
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
    call("/v3/kv/put", {{"key", "L3Ryb3VwZS9mb3JtYXQ="}, {"value", "OA=="}});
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

} // namespace troupe::transport::store

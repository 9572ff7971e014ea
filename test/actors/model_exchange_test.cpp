#include "actors/model_library/model_exchange.hpp"

#include <atomic>
#include <catch2/catch.hpp>
#include <future>

#include "cluster/models/piece_window.hpp"
#include "config/sha256.hpp"
#include "test/transport/sources/scratch.hpp"

namespace troupe::actors {
namespace {

/// A model on node a, and node b with an empty store.
class two_exchanges {
public:
  two_exchanges() {
    for (std::size_t index = 0; weights.size() < 20 * cluster::piece_window::piece_bytes; ++index) {
      weights += std::to_string(index);
    }
    disk.put("a/weights", weights);
    disk.put("a/bin/start", "#!/bin/sh\n");
    disk.put("a/empty", "");
    disk.put("a/private", "not of the model");
    permissions(disk.path() / "a/bin/start", std::filesystem::perms::owner_all);
    transport::model_layout layout;
    std::map<std::filesystem::path, std::string> stamps;
    for (const char* name : {"weights", "bin/start", "empty", "1/"}) {
      layout.files[name] = disk.path() / "a" / name;
      stamps[layout.files[name]] = transport::stamp_of(layout.files[name]);
    }
    version = holder.shelve(take_inventory(layout, "m", store, ignore), layout, stamps);
    holder.offer_only({version});
    seeker.connect([this](const auto&, const auto& bytes) { holder.receive("b", bytes); });
    holder.connect([this](const auto&, const auto& bytes) {
      if (!intercept || !intercept(bytes)) {
        bytes_carried += bytes.size();
        seeker.receive("a", bytes);
      }
    });
  }

  std::filesystem::path copy() {
    return assemble_model(seeker.copy({version, "a", "m"}, store, ignore), store);
  }

  test::scratch disk;
  transport::model_store store{disk.path() / "b"};
  transport::progress_listener ignore = [](const auto&) {};
  std::string weights;
  std::string version;
  /// True: the frame is lost.
  std::function<bool(const transport::wire::frame&)> intercept;
  std::atomic<std::size_t> bytes_carried = 0;
  int frames_seen = 0;
  model_exchange seeker;
  model_exchange holder;
};

TEST_CASE("a copy has the same files, programs and empty folders, across lost links") {
  two_exchanges nodes;
  nodes.intercept = [&](const auto&) {
    const bool is_lost = ++nodes.frames_seen % 13 == 0;
    if (is_lost) {
      nodes.seeker.lose("a");
    }
    return is_lost;
  };
  const std::filesystem::path copy = nodes.copy();
  CHECK((test::content_of(copy / "weights") == nodes.weights));
  CHECK(access((copy / "bin/start").c_str(), X_OK) == 0);
  CHECK(file_size(copy / "empty") == 0);
  CHECK(is_directory(copy / "1"));
  CHECK_FALSE(exists(copy / "private"));
}

TEST_CASE("a copy resumes what an earlier run left, unless that is damaged") {
  two_exchanges nodes;
  const bool is_damaged = GENERATE(false, true);
  std::string half = nodes.weights.substr(0, nodes.weights.size() / 2);
  half[9] = is_damaged ? '?' : half[9];
  nodes.disk.put("b/blobs/" + config::sha256_hex(nodes.weights) + ".incomplete", half);
  CHECK((test::content_of(nodes.copy() / "weights") == nodes.weights));
  CHECK((nodes.bytes_carried > nodes.weights.size()) == is_damaged);
}

TEST_CASE("a file that the node has elsewhere crosses no link, unless it has changed") {
  two_exchanges nodes;
  const bool has_changed = GENERATE(false, true);
  nodes.disk.put("own", has_changed ? "other weights" : nodes.weights);
  const model_exchange::copy_order order{
      nodes.version, "a", "m", {{config::sha256_hex(nodes.weights), nodes.disk.path() / "own"}}};
  const auto copy =
      assemble_model(nodes.seeker.copy(order, nodes.store, nodes.ignore), nodes.store);
  CHECK((nodes.bytes_carried > cluster::piece_window::piece_bytes) == has_changed);
  nodes.disk.put("own", "written by its owner");
  CHECK((test::content_of(copy / "weights") == nodes.weights));
}

TEST_CASE("a file that has changed since it was hashed is noticed on both sides") {
  two_exchanges nodes;
  const std::string key = config::sha256_hex(nodes.weights);
  nodes.weights[9] = '?';
  nodes.disk.put("a/new", nodes.weights + GENERATE("", "longer"));
  rename(nodes.disk.path() / "a/new", nodes.disk.path() / "a/weights");
  CHECK_THROWS_WITH(nodes.copy(), Catch::Contains("have changed since they were deployed"));
  CHECK_FALSE(exists(nodes.store.blob(key)));
  std::promise<std::string> changed;
  nodes.holder.check_files([&](const std::string& version) { changed.set_value(version); });
  CHECK(changed.get_future().get() == nodes.version);
}

TEST_CASE("a peer gets the files of deployed models and no others") {
  namespace wire = transport::wire;
  two_exchanges nodes;
  SECTION("not those of one that has been deleted") {
    nodes.holder.offer_only({});
    CHECK_THROWS_WITH(nodes.copy(), Catch::Contains("no endpoint there has these files"));
  }
  SECTION("nor those of one that has been forgotten") {
    nodes.holder.keep_only({nodes.version});
    CHECK_NOTHROW(nodes.copy());
    nodes.holder.keep_only({});
    CHECK_THROWS_WITH(nodes.copy(), Catch::Contains("no endpoint there has these files"));
  }
  SECTION("nor a file that lies beside one") {
    std::promise<wire::frame> answer;
    nodes.intercept = [&](const wire::frame& bytes) {
      answer.set_value(bytes);
      return true;
    };
    const std::string hash = config::sha256_hex("not of the model");
    nodes.holder.receive(
        "b", wire::encode_model_message(wire::piece_request{1, nodes.version, hash, 0, 100}));
    const auto piece =
        std::get<wire::model_piece>(wire::decode_model_message(answer.get_future().get()).value());
    CHECK(piece.refusal);
    CHECK(piece.bytes.empty());
  }
}

TEST_CASE("a list of files may not lead out of its folder") {
  const std::string line = "entry \n" + config::sha256_hex("") + " 0 0 ";
  CHECK(transport::parse_inventory(line + " a b\n").items.at(0).name == " a b");
  CHECK_THROWS(transport::parse_inventory(line + "../a\n"));
  CHECK_THROWS(transport::parse_inventory(line + "/a\n"));
  CHECK_THROWS(transport::parse_inventory("entry \n../../a 0 0 a\n"));
}

} // namespace
} // namespace troupe::actors

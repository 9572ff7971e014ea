#include "transport/hub/snapshot_offer.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport {
namespace {

TEST_CASE("an offer keeps its names, skips unknown lines, and may not lead out of the cache") {
  const std::string commit(40, 'a');
  const std::string blob(64, 'b');
  const snapshot_offer offer{commit, {{" a b/c", commit, blob, 7}}, {"d"}, {" a b/c", "e"}};
  const snapshot_offer read = parse_snapshot_offer(to_text(offer) + "later kind\n");
  CHECK(read.files.at(0).name == " a b/c");
  CHECK(to_text(read) == to_text(offer));

  const std::string head = "commit " + commit + "\n";
  CHECK_THROWS(parse_snapshot_offer("commit ../a\n"));
  CHECK_THROWS(parse_snapshot_offer(head + "file " + blob + " 7 ../a\n"));
  CHECK_THROWS(parse_snapshot_offer(head + "file ../a 7 a\n"));
  CHECK_THROWS(parse_snapshot_offer(head + "absent /a\n"));
}

} // namespace
} // namespace troupe::transport

#include <algorithm>
#include <cstdlib>
#include <random>

#include "test/transport/kv/transfers.hpp"

namespace troupe::transport::kv {
namespace {

/// More than a link's window, so a transfer of all of them takes the sender's help to the end.
constexpr std::uint32_t many_blocks = 48;
constexpr std::size_t large_block = 600'000;

/// Leaves the sender frozen, with blocks offered to a receiver that has taken up the offers.
void freeze_after_offering(mover_process& sender, mover_process& receiver,
                           engine::transfer_token token) {
  const std::string address = receiver.expect(sender, token, block_run(0, many_blocks));
  receiver.freeze();
  sender.send(receiver, address, token, 0, block_run(0, many_blocks));
  sender.catch_up();
  sender.freeze();
  receiver.thaw();
  receiver.catch_up();
  receiver.catch_up();
}

/// Returns as soon as blocks are flowing.
void start_flow(mover_process& sender, mover_process& receiver, engine::transfer_token token) {
  sender.send(receiver, receiver.expect(sender, token, block_run(0, many_blocks)), token, 0,
              block_run(0, many_blocks));
  receiver.wait_landed(token, 1);
}

TEST_CASE("no byte lands after a revocation, though the frozen sender is thawed") {
  const route way = GENERATE(from_range(routes));
  const bool is_flowing = GENERATE(false, true);
  CAPTURE(way.choice, is_flowing);
  mover_options options = way.options(large_block, many_blocks + 1);
  // Obeyed, this would have the sender write through CMA.
  options.variables["UCX_RNDV_SCHEME"] = "put_zcopy";
  mover_process sender("sender", options);
  mover_process receiver("receiver", options);
  sender.fill(1);
  copy_block(sender, receiver);

  const auto token = new_token();
  if (is_flowing) {
    start_flow(sender, receiver, token);
    sender.freeze();
  } else {
    freeze_after_offering(sender, receiver, token);
  }
  receiver.revoke(token);
  const std::size_t revoked_bytes = many_blocks * large_block;
  receiver.fill(2);
  const std::string before = snapshot(receiver);

  sender.thaw();
  if (!is_flowing) {
    // Over shared memory, a sender learns that the link is gone from the receiver's new address.
    copy_block(sender, receiver, many_blocks);
    sender.wait_failed(token);
  }
  copy_block(sender, receiver, many_blocks);
  sender.stop();
  receiver.catch_up();
  CHECK(is_same(receiver.pool().first(revoked_bytes),
                std::as_bytes(std::span(before)).first(revoked_bytes)));
  receiver.stop();
}

TEST_CASE("through CMA it is the receiver that copies") {
  mover_process sender("sender", over_cma.options(large_block, many_blocks));
  mover_process receiver("receiver", over_cma.options(large_block, many_blocks));
  sender.fill(1);
  copy_block(sender, receiver);
  const auto token = new_token();
  freeze_after_offering(sender, receiver, token);
  receiver.wait_landed(token, 2);
  CHECK(is_same(sender.block(1), receiver.block(1)));
}

TEST_CASE("cutting off a frozen sender fails its other transfers, and no other peer's") {
  mover_process sender("sender", over_tcp.options(large_block, many_blocks + 2));
  mover_process healthy("healthy", over_tcp.options(large_block, many_blocks + 2));
  mover_process receiver("receiver", over_tcp.options(large_block, many_blocks + 2));
  copy_block(sender, receiver);
  const auto sibling = new_token();
  const auto stranger = new_token();
  receiver.expect(sender, sibling, {many_blocks});
  const std::string address = receiver.expect(healthy, stranger, {many_blocks + 1});
  const auto token = new_token();
  freeze_after_offering(sender, receiver, token);
  copy_block(healthy, receiver, many_blocks + 1);

  receiver.revoke(token);
  CHECK_THAT(receiver.wait_failed(sibling), Catch::Contains("the link was cut"));
  receiver.revoke(sibling);
  healthy.send(receiver, address, stranger, 0, {0});
  receiver.wait_landed(stranger, 1);
}

TEST_CASE("a revocation with nothing in flight leaves the link alone") {
  const route way = GENERATE(from_range(routes));
  mover_process sender("sender", way.options());
  mover_process receiver("receiver", way.options());
  const auto kept = new_token();
  const auto revoked = new_token();
  const std::string address = receiver.expect(sender, kept, {1});
  receiver.expect(sender, revoked, {2, 3});
  sender.send(receiver, address, revoked, 0, {2});
  receiver.wait_landed(revoked, 1);
  sender.freeze();
  receiver.revoke(revoked);
  sender.thaw();
  sender.send(receiver, address, kept, 0, {1});
  receiver.wait_landed(kept, 1);
  CHECK(copy_block(sender, receiver) == address);
}

TEST_CASE("a killed sender fails the blocks that were arriving") {
  const route way = GENERATE(from_range(routes));
  CAPTURE(way.choice);
  mover_process sender("sender", way.options(large_block, many_blocks));
  mover_process receiver("receiver", way.options(large_block, many_blocks));
  copy_block(sender, receiver);
  const auto token = new_token();
  const std::string address = receiver.expect(sender, token, block_run(0, many_blocks));
  receiver.freeze();
  sender.send(receiver, address, token, 0, block_run(0, many_blocks));
  sender.catch_up();
  sender.kill();
  receiver.thaw();
  if (way.choice == over_cma.choice) {
    CHECK_THAT(receiver.wait_failed(token), Catch::Contains("lost the sender"));
  }
  receiver.catch_up();
  receiver.revoke(token);
  CHECK(receiver.landed(token) == 0);

  mover_process successor("sender", way.options(large_block, many_blocks));
  copy_block(successor, receiver);
  receiver.stop();
}

TEST_CASE("a receiver that is frozen and then killed holds up no other") {
  const route way = GENERATE(from_range(routes));
  CAPTURE(way.choice);
  mover_process sender("sender", way.options(large_block, many_blocks));
  mover_process receiver("receiver", way.options(large_block, many_blocks));
  mover_process healthy("healthy", way.options(large_block, many_blocks));
  copy_block(sender, receiver);
  const auto token = new_token();
  const std::string address = receiver.expect(sender, token, block_run(0, many_blocks));
  receiver.freeze();
  sender.send(receiver, address, token, 0, block_run(0, many_blocks));
  copy_block(sender, healthy);
  receiver.kill();
  copy_block(sender, healthy);
  if (way.choice != over_tcp.choice) {
    sender.drop(receiver);
  }
  sender.wait_failed(token);

  const auto late = new_token();
  sender.send(receiver, address, late, 0, {0});
  sender.wait_failed(late);
  sender.stop();
}

TEST_CASE("dropping a peer ends its transfers both ways, and no other's") {
  const route way = GENERATE(from_range(routes));
  CAPTURE(way.choice);
  mover_process centre("centre", way.options());
  mover_process dropped("dropped", way.options());
  mover_process kept("kept", way.options());
  const auto from_dropped = new_token();
  const auto to_dropped = new_token();
  const auto from_kept = new_token();
  const auto to_kept = new_token();
  centre.expect(dropped, from_dropped, {1});
  const std::string at_centre = centre.expect(kept, from_kept, {2, 3});
  kept.send(centre, at_centre, from_kept, 0, {2});
  centre.wait_landed(from_kept, 1);
  const std::string at_dropped = dropped.expect(centre, to_dropped, {4});
  const std::string at_kept = kept.expect(centre, to_kept, {5});
  dropped.freeze();
  kept.freeze();
  centre.send(dropped, at_dropped, to_dropped, 0, {4});
  centre.send(kept, at_kept, to_kept, 0, {5});

  centre.drop(dropped);
  centre.wait_failed(from_dropped);
  centre.wait_failed(to_dropped);
  centre.revoke(from_dropped);
  dropped.thaw();
  kept.thaw();
  kept.send(centre, at_centre, from_kept, 1, {3});
  centre.wait_landed(from_kept, 2);
  kept.wait_landed(to_kept, 1);

  dropped.catch_up();
  dropped.revoke(to_dropped);
  copy_block(centre, dropped);
  copy_block(dropped, centre);
}

TEST_CASE("a peer may be lost at any step of linking") {
  const route way = GENERATE(over_cma, over_tcp);
  const bool is_killed = GENERATE(false, true);
  mover_process survivor("survivor", way.options());
  for (int steps = 0; steps < 6; ++steps) {
    CAPTURE(way.choice, is_killed, steps);
    mover_process peer("peer", way.options());
    const auto inward = new_token();
    const auto outward = new_token();
    const std::string at_peer = peer.expect(survivor, outward, {0});
    const std::string at_survivor = survivor.expect(peer, inward, {1});
    // Only one runs at a time, until it needs the other.
    const auto run = [](mover_process& mover) {
      mover.thaw();
      for (int turn = 0; turn < 8; ++turn) {
        mover.catch_up();
      }
      mover.freeze();
    };
    survivor.freeze();
    peer.freeze();
    peer.send(survivor, at_survivor, inward, 0, {1});
    survivor.send(peer, at_peer, outward, 0, {0});
    for (int step = 0; step <= steps; ++step) {
      run(peer);
      run(survivor);
    }
    if (is_killed) {
      peer.kill();
      run(survivor);
    }
    survivor.thaw();
    survivor.drop(peer);
    survivor.revoke(inward);
  }
  mover_process last("peer", way.options());
  copy_block(last, survivor);
  copy_block(survivor, last);
}

struct holdings {
  std::ptrdiff_t descriptors;
  std::size_t segments;
  std::size_t heap_kib;

  explicit holdings(const mover_process& mover)
      : descriptors(entries_in(mover.proc("fd"))),
        segments(lines_with(mover.proc("maps"), "/SYSV").size() +
                 lines_with(mover.proc("maps"), "/dev/shm").size()),
        heap_kib(std::stoul(lines_with(mover.proc("status"), "RssAnon:").at(0).substr(8))) {}
};

/// A peer of one name is killed at some point of transfers both ways, or of linking for them.
void kill_peer_in_passing(mover_process& survivor, const mover_options& options,
                          std::mt19937& random) {
  const auto chance = [&] { return random() % 2 == 0; };
  const block_list inward_blocks = block_run(0, options.blocks / 2);
  const block_list outward_blocks = block_run(options.blocks / 2, options.blocks / 2);
  mover_process peer("peer", options);
  const auto inward = new_token();
  const auto outward = new_token();
  const std::string at_peer = peer.expect(survivor, outward, outward_blocks);
  peer.send(survivor, survivor.expect(peer, inward, inward_blocks), inward, 0, inward_blocks);
  survivor.send(peer, at_peer, outward, 0, outward_blocks);
  for (auto turns = random() % 12; turns > 0; --turns) {
    (chance() ? peer : survivor).catch_up();
  }
  if (chance()) {
    peer.freeze();
    survivor.catch_up();
  }
  const bool is_dropped = chance();
  if (is_dropped && chance()) {
    survivor.drop(peer);
    survivor.catch_up();
  }
  peer.kill();
  if (is_dropped) {
    survivor.drop(peer);
  }
  survivor.revoke(inward);
}

TEST_CASE("a mover outlives many killed peers, and keeps nothing of them") {
  const route way = GENERATE(from_range(routes));
  CAPTURE(way.choice);
  const char* const wanted = std::getenv("TROUPE_TEST_KILLS");
  const int kills = wanted != nullptr ? std::stoi(wanted) : 15;
  const mover_options options = way.options(200'000, 80);
  mover_process survivor("survivor", options);
  mover_process healthy("healthy", options);
  copy_block(healthy, survivor);
  copy_block(survivor, healthy);
  const holdings with_two_links(survivor);

  std::mt19937 random(1);
  for (int round = 0; round < kills; ++round) {
    kill_peer_in_passing(survivor, options, random);
    copy_block(healthy, survivor);
    copy_block(survivor, healthy);
    // Without a drop, the peer's name keeps one link inward and two outward.
    const holdings now(survivor);
    REQUIRE(now.descriptors <= 3 * with_two_links.descriptors);
    REQUIRE(now.segments <= 3 * with_two_links.segments);
  }

  mover_process last("peer", options);
  survivor.drop(last);
  survivor.catch_up();
  const holdings after(survivor);
  CHECK(after.descriptors == with_two_links.descriptors);
  CHECK(after.segments == with_two_links.segments);
  // A sanitizer holds on to what is freed, and looks for leaks itself.
#ifndef TROUPE_SANITIZED
  CHECK(after.heap_kib < with_two_links.heap_kib + 32 * 1024);
#endif
  copy_block(last, survivor);
  copy_block(survivor, last);
  survivor.stop();
}

} // namespace
} // namespace troupe::transport::kv

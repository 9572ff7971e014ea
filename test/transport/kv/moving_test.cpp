#include <algorithm>

#include "test/transport/kv/transfers.hpp"

namespace troupe::transport::kv {
namespace {

using Catch::Contains;

TEST_CASE("scattered blocks arrive equal, and nothing else changes") {
  const route way = GENERATE(from_range(routes));
  const std::size_t block_bytes = GENERATE(8200, 1'474'560);
  CAPTURE(way.choice, block_bytes);
  mover_process sender("sender", way.options(block_bytes, 12));
  mover_process receiver("receiver", way.options(block_bytes, 12));
  sender.fill(1);
  receiver.fill(2);
  const block_list sources{7, 0, 11, 3, 4, 9};
  const block_list targets{2, 11, 5, 0, 8, 9};
  std::string wanted = snapshot(receiver);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    std::memcpy(&wanted[targets[index] * block_bytes], sender.block(sources[index]).data(),
                block_bytes);
  }

  const auto token = new_token();
  const std::string address = receiver.expect(sender, token, targets);
  sender.send(receiver, address, token, 0, {7, 0});
  CHECK(receiver.wait_landed(token, 2) == way.transport);
  // Blocks behind a gap do not count yet.
  sender.send(receiver, address, token, 3, {3, 4, 9});
  const auto later = new_token();
  receiver.expect(sender, later, {2});
  sender.send(receiver, address, later, 0, {7});
  receiver.wait_landed(later, 1);
  CHECK(receiver.landed(token) == 2);
  sender.send(receiver, address, token, 2, {11});
  receiver.wait_landed(token, 6);

  receiver.revoke(token);
  CHECK(is_unchanged(receiver, wanted));
  sender.stop();
  receiver.stop();
}

TEST_CASE("blocks of 20 MB arrive, and so do many small ones") {
  const route way = GENERATE(from_range(routes));
  const auto [block_bytes, blocks] =
      GENERATE(table<std::size_t, std::uint32_t>({{20'000'000, 3}, {8192, 2000}}));
  CAPTURE(way.choice, block_bytes);
  mover_process sender("sender", way.options(block_bytes, blocks));
  mover_process receiver("receiver", way.options(block_bytes, blocks));
  sender.fill(1);
  const auto token = new_token();
  sender.send(receiver, receiver.expect(sender, token, block_run(0, blocks)), token, 0,
              block_run(0, blocks));
  receiver.wait_landed(token, blocks);
  CHECK(is_same(sender.pool(), receiver.pool()));
}

TEST_CASE("two peers send to each other at once") {
  const route way = GENERATE(from_range(routes));
  mover_process one("one", way.options());
  mover_process other("other", way.options());
  one.fill(1);
  other.fill(2);
  const auto forth = new_token();
  const auto back = new_token();
  const std::string at_other = other.expect(one, forth, block_run(0, 32));
  const std::string at_one = one.expect(other, back, block_run(32, 32));
  one.send(other, at_other, forth, 0, block_run(0, 32));
  other.send(one, at_one, back, 0, block_run(32, 32));
  other.wait_landed(forth, 32);
  one.wait_landed(back, 32);
  CHECK(is_same(one.pool(), other.pool()));
}

TEST_CASE("a block that is not expected is refused, and the link goes on") {
  const route way = GENERATE(from_range(routes));
  CAPTURE(way.choice);
  mover_process sender("sender", way.options());
  mover_process receiver("receiver", way.options());
  sender.fill(1);
  receiver.fill(2);
  const auto token = new_token();
  const std::string address = receiver.expect(sender, token, {5, 6});
  sender.send(receiver, address, token, 0, {1});
  receiver.wait_landed(token, 1);
  const std::string before = snapshot(receiver);

  const auto refuse = [&](mover_process& from, engine::transfer_token claimed,
                          std::uint32_t index) {
    from.send(receiver, address, claimed, index, {2});
    CHECK_THAT(from.wait_failed(claimed), Contains("the receiver refused block"));
    CHECK(is_unchanged(receiver, before));
  };
  refuse(sender, {token.id, token.secret + 1}, 1);
  refuse(sender, {token.id + 1000, token.secret}, 1);
  refuse(sender, token, 2);
  refuse(sender, token, 0xffff'ffff);
  refuse(sender, token, 0);

  const auto revoked = new_token();
  receiver.expect(sender, revoked, {7});
  receiver.revoke(revoked);
  refuse(sender, revoked, 0);

  for (const std::size_t block_bytes : {8184, 8200}) {
    mover_process misfit("sender", way.options(block_bytes));
    misfit.fill(3);
    refuse(misfit, token, 1);
  }

  sender.drop(receiver);
  sender.send(receiver, address, token, 1, {2});
  receiver.wait_landed(token, 2);
  CHECK(is_same(sender.block(2), receiver.block(6)));
  CHECK_FALSE(receiver.has_failed(token));
}

TEST_CASE("a garbled address fails the transfer") {
  mover_process sender("sender", {});
  mover_process receiver("receiver", {});
  const std::string address = copy_block(sender, receiver);
  std::vector<std::string> garbled{"", "00", std::string(48, '0'), address + "00",
                                   address.substr(0, address.size() - 2)};
  for (std::size_t digit = 0; digit < address.size(); digit += 7) {
    garbled.push_back(address);
    garbled.back()[digit] = address[digit] == 'f' ? '0' : 'f';
  }
  for (const std::string& wrong : garbled) {
    const auto token = new_token();
    sender.send(receiver, wrong, token, 0, {0});
    REQUIRE_THAT(sender.wait_failed(token), Contains("garbled"));
  }
  CHECK(copy_block(sender, receiver) == address);
}

TEST_CASE("a block outside the pool fails the transfer") {
  mover_process sender("sender", {});
  mover_process receiver("receiver", {});
  const auto token = new_token();
  receiver.begin_expecting(sender, token, {3, 64});
  CHECK(receiver.wait_failed(token) == "there is no block 64 in a pool of 64");
  receiver.revoke(token);
  sender.send(receiver, copy_block(sender, receiver), token, 0, {64});
  CHECK(sender.wait_failed(token) == "there is no block 64 in a pool of 64");
}

} // namespace
} // namespace troupe::transport::kv

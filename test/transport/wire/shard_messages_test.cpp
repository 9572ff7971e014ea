#include "transport/wire/shard_messages.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport::wire {
namespace {

TEST_CASE("messages about shards arrive whole") {
  using cluster::shard_key;
  const cluster::shard_domain domain{"chat", "west"};
  const cluster::shard_message message = GENERATE_COPY(values<cluster::shard_message>({
      cluster::shard_report{{{domain, 4, 2.5, {{"search", 1.5, {{shard_key{~0ULL}, 3, 7}}, 9}}}}},
      cluster::shard_plan_wanted{domain},
      cluster::shard_plan{
          domain,
          5,
          {{{{"chat", 3}, "a"}, "r1", 80}, {{{"chat", 4}, "b"}, "", 120}},
          {{"search", {1, 0}, {{shard_key{}, {1}, 2}, {shard_key{1ULL << 63U}, {0, 1}, 6}}, 9}}},
  }));
  frame bytes = encode_shards(message);
  CHECK(decode_shards(bytes) == message);
  bytes.pop_back();
  CHECK_THROWS_AS(decode_shards(bytes), wire_error);
}

} // namespace
} // namespace troupe::transport::wire

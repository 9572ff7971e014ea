#include "transport/wire/relay_messages.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport::wire {
namespace {

constexpr cluster::attempt_id relayed_attempt{cluster::request_id{~std::uint64_t{0}}, 2};

TEST_CASE("every field of a relay's messages travels") {
  const cluster::attempt_id attempt = relayed_attempt;
  const cluster::host_report report{{{attempt, {"chat", 1}, "numerics"}},
                                    {{attempt, 3, {.tokens = {{.token = 4}}}}},
                                    {attempt},
                                    {{{attempt}, cluster::loss_kind::crash, "it aborted"}}};
  const std::vector<cluster::relay_message> messages{
      cluster::origin_frame{{5, 6, true},
                            cluster::relayed_work{attempt, {"chat", 1}, "m", {{{7}, {8}}}, true},
                            cluster::relayed_cancel{attempt, 9}},
      cluster::host_frame{{5, 6, true}, report, 7},
      cluster::quarantine_list{{{cluster::input_fingerprint{~std::uint64_t{0}}, 600}}}};
  for (const cluster::relay_message& message : messages) {
    CHECK(decode_relay(encode_relay(message)) == message);
  }
}

TEST_CASE("a prompt travels once for all its choices") {
  const engine::sequence_request first{std::vector<engine::token_id>(10000, 1)};
  const engine::sequence_request second{std::vector<engine::token_id>(10000, 2)};
  const cluster::relay_message message = cluster::origin_frame{
      .work = cluster::relayed_work{.sequences = {first, first, first, second, second}}};
  const frame encoded = encode_relay(message);
  CHECK(encoded.size() < 25000);
  CHECK(decode_relay(encoded) == message);
}

TEST_CASE("work without sequences is refused") {
  const frame encoded = encode_relay(cluster::origin_frame{.work = cluster::relayed_work{}});
  CHECK_THROWS_AS(decode_relay(encoded), wire_error);
}

} // namespace
} // namespace troupe::transport::wire

#include "transport/wire/stored_state.hpp"

#include <catch2/catch.hpp>

#include "cluster/types/state_format.hpp"

namespace troupe::transport::wire {
namespace {

TEST_CASE("a runtime is stored in format 3, and takes no room where none is named") {
  cluster::desired_state state{
      .endpoints = {{{.name = "a", .model = "m", .env = {{"protocol", ""}}}}}};
  CHECK(cluster::format_of(state) == 1);
  CHECK_THAT(encode_state(state), !Catch::Contains("runtime") && !Catch::Contains("default"));
  CHECK(decode_state(encode_state(state)) == state);

  state.default_endpoint = "a";
  state.endpoints[0].settings.runtime = {.kind = config::runtime_kind::troupe,
                                         .independent_rows = false,
                                         .command = {"server", ""},
                                         .protocol = config::outside_protocol::open_inference,
                                         .probe = config::probe_settings{"/probe"}};
  CHECK(cluster::format_of(state) == 3);
  CHECK(decode_state(encode_state(state)) == state);
}

} // namespace
} // namespace troupe::transport::wire

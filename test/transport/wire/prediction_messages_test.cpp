#include "transport/wire/prediction_messages.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport::wire {
namespace {

using engine::element_type;

std::vector<engine::tensor> tensors_of_each_kind() {
  return {
      {.name = "size", .type = element_type::int16, .shape = {2, 2}, .numbers = {"a\0cdefgh", 8}},
      {.name = "", .type = element_type::text, .shape = {3}, .strings = {"é", "", ""}, .gaps = {2}},
      {.name = "blob", .type = element_type::bytes, .shape = {1}, .strings = {{"\xff\0", 2}}},
      {.name = "scalar", .type = element_type::uint8, .numbers = "x"},
      {.name = "empty", .type = element_type::float32, .shape = {0, 1ULL << 40U}},
  };
}

TEST_CASE("a prediction and its request arrive whole") {
  const engine::prediction_request request{
      engine::data_layout::columns, tensors_of_each_kind(), R"({"scale": 2})", {7, 70'000}};
  CHECK(decode_prediction_request(encode(request)) == request);
  const engine::prediction answer{engine::data_layout::list, tensors_of_each_kind()};
  CHECK(decode_prediction(encode(answer)) == answer);
}

TEST_CASE("an output without elements may not have more rows than could be written out") {
  const engine::prediction answer{.outputs = {{.shape = {1ULL << 60U, 0}}}};
  CHECK_THROWS_AS(decode_prediction(encode(answer)), wire_error);
}

TEST_CASE("arrays that only claim to be long get no memory") {
  // Each claims 16 million entries, as the bytes that follow would allow any one of them.
  std::string bytes;
  for (int depth = 0; depth < 7; ++depth) {
    bytes.append("\xdd\x01\0\0\0", 5);
  }
  bytes.resize(bytes.size() + (1U << 24U));
  CHECK_THROWS_WITH(decode_prediction(bytes), Catch::Contains("cut short"));
}

TEST_CASE("a prediction keeps its bytes, and a later release may add to them") {
  const engine::prediction answer{
      engine::data_layout::arrays,
      {{.name = "y", .type = element_type::uint8, .shape = {2}, .numbers = "AB"}}};
  CHECK(encode(answer) ==
        "\x92\x01\x91\x96\xa1y\x05\x91\x02\xc4\x02"
        "AB\x90\x90");
  CHECK(decode_prediction("\x93\x01\x91\x97\xa1y\x05\x91\x02\xc4\x02"
                          "AB\x90\x90\xa3new\xc3") == answer);
}

TEST_CASE("a prediction that is cut short anywhere is refused") {
  const std::string whole = encode(engine::prediction{.outputs = tensors_of_each_kind()});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(decode_prediction(whole.substr(0, size)), wire_error);
  }
}

TEST_CASE("a tensor that does not fill its shape is refused") {
  const engine::tensor broken = GENERATE(values<engine::tensor>({
      {.type = element_type::int16, .shape = {2}, .numbers = "abc"},
      {.type = element_type::text, .shape = {2}, .strings = {"a"}},
      {.type = element_type::uint8, .shape = {1}, .numbers = "a", .gaps = {1}},
      {.type = element_type::uint8, .shape = {1ULL << 32U, 1ULL << 32U}},
      {.type = static_cast<element_type>(99), .shape = {0}},
  }));
  CHECK_THROWS_AS(decode_prediction(encode(engine::prediction{.outputs = {broken}})), wire_error);
}

} // namespace
} // namespace troupe::transport::wire

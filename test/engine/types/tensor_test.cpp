#include <cmath>

#include <catch2/catch.hpp>

#include "engine/types/elements.hpp"
#include "engine/types/rows.hpp"

namespace troupe::engine {
namespace {

prediction_request three_rows() {
  return {.inputs =
              {{.name = "n",
                .type = element_type::int8,
                .shape = {3, 2},
                .numbers = "abcdef",
                .gaps = {1, 4}},
               {.name = "t", .type = element_type::text, .shape = {3}, .strings = {"x", "y", "z"}}},
          .params = "{}",
          .row_tokens = {5, 6, 7}};
}

TEST_CASE("rows that are cut apart join to what they were") {
  const prediction_request whole = three_rows();
  for (std::uint64_t cut = 0; cut <= 3; ++cut) {
    const prediction_request head = slice_rows(whole, 0, cut);
    const prediction_request tail = slice_rows(whole, cut, 3 - cut);
    CHECK(row_count(head) == cut);
    CHECK(is_well_formed(tail.inputs[0]));
    prediction_request joined = head;
    append_rows(joined, tail);
    CHECK(joined == whole);
  }
  CHECK(slice_rows(whole, 2, 1).inputs[0].gaps == std::vector<std::uint64_t>{0});
}

TEST_CASE("only requests that differ in nothing but their rows can join") {
  prediction_request other = three_rows();
  REQUIRE(can_join(other, slice_rows(other, 0, 1)));
  SECTION("params") {
    other.params.clear();
  }
  SECTION("a name") {
    other.inputs[0].name = "m";
  }
  SECTION("a type") {
    other.inputs[0].type = element_type::uint8;
  }
  SECTION("a row's shape") {
    other.inputs[0].shape = {3, 2, 1};
  }
  SECTION("an optional column") {
    other.inputs.pop_back();
  }
  SECTION("uneven rows") {
    other.inputs[1] = slice_rows(other.inputs[1], 0, 2);
  }
  CHECK_FALSE(can_join(three_rows(), other));
}

TEST_CASE("a tensor must fill its shape") {
  tensor data = three_rows().inputs[0];
  REQUIRE(is_well_formed(data));
  SECTION("too few bytes") {
    data.numbers.pop_back();
  }
  SECTION("a shape that overflows") {
    data.shape = {(1ULL << 63U) + 3, 2};
  }
  SECTION("a gap outside") {
    data.gaps = {6};
  }
  SECTION("a gap twice") {
    data.gaps = {1, 1};
  }
  CHECK_FALSE(is_well_formed(data));
}

TEST_CASE("every float16 survives widening, and ties round to even") {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const double low = half_value(bits);
    const double middle = (low + half_value(bits + 1)) / 2;
    if (half_bits(low) != bits || half_bits(-low) != (bits | 0x8000U) ||
        half_bits(middle) != bits + bits % 2 || half_bits(std::nextafter(middle, 0)) != bits) {
      FAIL(bits);
    }
  }
  CHECK(half_value(0x3C00) == 1);
  CHECK(half_value(1) == 0x1p-24F);
  CHECK(half_value(half_bits(65519)) == 65504);
  CHECK(std::isinf(half_value(half_bits(1e300))));
  CHECK(std::isnan(half_value(half_bits(NAN))));
}

} // namespace
} // namespace troupe::engine

#include "engine/onnx/feed.hpp"

#include <cmath>

#include <catch2/catch.hpp>

#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

using enum element_type;

template <class Number>
tensor column_of(const std::string& name, element_type type, const std::vector<Number>& values) {
  tensor column{.name = name, .type = type, .shape = {values.size()}};
  for (const Number value : values) {
    append_number(column, value);
  }
  return column;
}

std::vector<tensor> feed_table(std::vector<tensor> columns, const std::vector<field_spec>& inputs) {
  return make_feed({.layout = data_layout::columns, .inputs = std::move(columns)}, inputs);
}

TEST_CASE("a table feeds a lone input as a matrix, and a gap becomes NaN") {
  tensor counts = column_of<std::int64_t>("counts", int64, {7, 0});
  counts.gaps = {1};
  const auto feed = feed_table({column_of<double>("sizes", float64, {0.5, 1.5}), counts},
                               {{"X", float32, shape_spec{std::nullopt, 2}}});
  REQUIRE(feed.size() == 1);
  CHECK(feed[0].name == "X");
  CHECK(feed[0].shape == std::vector<std::uint64_t>{2, 2});
  CHECK(number_at<float>(feed[0], 1) == 7);
  CHECK(number_at<float>(feed[0], 2) == 1.5F);
  CHECK(std::isnan(number_at<float>(feed[0], 3)));
}

TEST_CASE("a table feeds several inputs by name") {
  const std::vector<field_spec> inputs{{"a", uint64, shape_spec{std::nullopt, 1}},
                                       {"b", int8, shape_spec(1)}};
  const std::int64_t large = (std::int64_t{1} << 60U) + 1;
  const tensor a = column_of<std::int64_t>("a", int64, {large});
  const tensor b = column_of<double>("b", float64, {-3});
  const auto feed = feed_table({b, column_of<double>("spare", float64, {0}), a}, inputs);
  REQUIRE(feed.size() == 2);
  CHECK(feed[0].shape == std::vector<std::uint64_t>{1, 1});
  CHECK(number_at<std::uint64_t>(feed[0], 0) == static_cast<std::uint64_t>(large));
  CHECK(number_at<std::int8_t>(feed[1], 0) == -3);
  CHECK_THROWS_WITH(feed_table({a}, inputs), Catch::Contains("`b` is missing"));
}

TEST_CASE("no value changes to fit a type") {
  const auto [value, type] = GENERATE(table<double, element_type>({{1.5, int64},
                                                                   {128, int8},
                                                                   {-1, uint32},
                                                                   {2, boolean},
                                                                   {0x1p63, int64},
                                                                   {1e39, float32},
                                                                   {7e4, float16},
                                                                   {std::nan(""), int32}}));
  CHECK_THROWS_WITH(feed_table({column_of<double>("n", float64, {value})}, {{"x", type}}),
                    Catch::Contains("`n` has") && Catch::Contains("cannot hold"));
}

TEST_CASE("a gap among integers, and text for a number, are refused by column") {
  tensor rooms = column_of<std::int64_t>("rooms", int64, {0});
  CHECK_THROWS_WITH(feed_table({rooms}, {{"x", text}}), Catch::Contains("`rooms` holds int64"));
  rooms.gaps = {0};
  CHECK_THROWS_WITH(feed_table({rooms}, {{"x", int64}}), Catch::Contains("`rooms` has no value"));
  const tensor code{.name = "code", .type = text, .shape = {1}, .strings = {"7"}};
  CHECK_THROWS_WITH(feed_table({code}, {{"x", float32}}), Catch::Contains("`code` holds text"));
}

} // namespace
} // namespace troupe::engine

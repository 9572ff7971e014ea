#include "test/transport/protocols/fixtures.hpp"

namespace troupe::transport {
namespace {

/// What one JSON value becomes in a column of that type.
std::string cell_as(type element, const std::string& cell, bool is_required = true) {
  std::string result = scored(R"({"dataframe_records":[{"x":)" + cell + "}]}",
                              columns({column("x", element, is_required)}));
  if (result.starts_with("400")) {
    return result;
  }
  const std::size_t start = result.find('[') + 1;
  return result.substr(start, result.size() - start - 1);
}

TEST_CASE("integers are exact over their whole range") {
  CHECK(cell_as(type::int64, "9007199254740993") == "9007199254740993");
  CHECK(cell_as(type::int64, "9007199254740993.0") == "9007199254740993");
  CHECK(cell_as(type::int64, R"("9007199254740993")") == "9007199254740993");
  CHECK(cell_as(type::int64, "-9223372036854775808") == "-9223372036854775808");
  CHECK(cell_as(type::uint64, "18446744073709551615") == "18446744073709551615");
  CHECK(cell_as(type::int8, "-128") == "-128");
  CHECK(cell_as(type::uint8, "-0.0") == "0");
  CHECK(cell_as(type::int32, "1.25e2") == "125");
  CHECK(cell_as(type::int32, "1200e-2") == "12");
  CHECK(cell_as(type::int32, "0e30000") == "0");
}

TEST_CASE("an integer is never cut or wrapped") {
  CHECK(cell_as(type::int8, "128") ==
        R"(400 Row 1, column "x": 128 is not a whole number from -128 to 127, as int8 must be.)");
  for (const char* cell : {"1.5", "1e-1", "9223372036854775808", "-9223372036854775809", "1e19",
                           "123456789012345678901234567890", "1e99999999", "Infinity"}) {
    CHECK_THAT(cell_as(type::int64, cell), Contains("is not a whole number"));
  }
  CHECK_THAT(cell_as(type::uint32, "-1"), Contains("from 0 to 4294967295"));
}

TEST_CASE("floats round, but do not overflow") {
  CHECK(cell_as(type::float32, "0.1") == "0.10000000149011612");
  CHECK(cell_as(type::float16, "0.1") == "0.0999755859375");
  CHECK(cell_as(type::float64, "123456789012345678901234567890") == "1.2345678901234568e+29");
  CHECK(cell_as(type::float64, "1e-400") == "0.0");
  CHECK(cell_as(type::float64, "NaN") == "NaN");
  CHECK(cell_as(type::float32, "-Infinity") == "-Infinity");
  CHECK(cell_as(type::float64, R"(" 2.5 ")") == "2.5");
  CHECK_THAT(cell_as(type::float16, "65520"), Contains("too large for float16"));
  CHECK_THAT(cell_as(type::float32, "1e39"), Contains("too large for float32"));
  CHECK_THAT(cell_as(type::float64, "1e400"), Contains("too large for float64"));
  CHECK_THAT(cell_as(type::float64, R"("12%")"), Contains(R"("12%" is not a number)"));
  CHECK_THAT(cell_as(type::float64, R"("1,234")"), Contains("may mean 1234 or 1.234"));
  CHECK_THAT(cell_as(type::float64, "[1]"), Contains("[1] is not a single float64 value"));
}

TEST_CASE("a gap in an integer column is missing, never 0") {
  for (const char* gap : {"null", "NaN", R"("")", R"("NA")"}) {
    CHECK(cell_as(type::int32, gap, false) == "null");
    CHECK(cell_as(type::int32, gap) == R"(400 Row 1, column "x": the value is missing, but the )"
                                       "model requires one of type int32.");
  }
  CHECK_THAT(cell_as(type::boolean, "null"), Contains("missing"));
  CHECK(cell_as(type::float64, "null") == "null");
  CHECK(cell_as(type::text, "NaN") == "null");
}

TEST_CASE("text stays as it was written") {
  for (const char* cell : {R"("00731")", R"("2024-01-05")", R"("NA")", R"("")", R"(" a ")"}) {
    CHECK(cell_as(type::text, cell) == cell);
  }
  CHECK(cell_as(type::text, "1.50") == R"("1.50")");
}

TEST_CASE("booleans are read by their meaning") {
  for (const char* cell : {"false", "0", "0.0", R"("false")", R"("FALSE")", R"("No")"}) {
    CHECK(cell_as(type::boolean, cell) == "false");
  }
  CHECK(cell_as(type::boolean, R"("True")") == "true");
  CHECK(cell_as(type::float32, "true") == "1.0");
  CHECK_THAT(cell_as(type::boolean, "2"), Contains("neither true nor false"));
  CHECK_THAT(cell_as(type::boolean, R"("WAHR")"), Contains("neither true nor false"));
}

TEST_CASE("dates come year first, and go to UTC") {
  CHECK(cell_as(type::datetime, R"("2024-02-29")") == R"("2024-02-29T00:00:00")");
  CHECK(cell_as(type::datetime, R"("2024/1/5 9:30")") == R"("2024-01-05T09:30:00")");
  CHECK(cell_as(type::datetime, R"("2024-01-05T09:30:01.123456789Z")") ==
        R"("2024-01-05T09:30:01.123456789")");
  CHECK(cell_as(type::datetime, R"("2024-01-01T01:00:00+05:30")") == R"("2023-12-31T19:30:00")");
  CHECK(cell_as(type::datetime, R"("2024-01-01 20:00:00-08")") == R"("2024-01-02T04:00:00")");
  for (const char* cell : {R"("01/02/2024")", R"("2023-02-29")", R"("2024-01-05 9:30 PM")",
                           R"("2024-01-05T24:00")", "1704412800000", "45296"}) {
    CHECK_THAT(cell_as(type::datetime, cell), Contains("is not a date in ISO 8601"));
  }
}

TEST_CASE("a table's binary cells are base64") {
  CHECK(cell_as(type::bytes, R"("AP8=\n")") == R"("AP8=\n")");
  CHECK(cell_as(type::bytes, R"("AP\n8")") == R"("AP8=\n")");
  CHECK(cell_as(type::bytes, R"("")") == R"("")");
  for (const char* cell : {R"("A")", R"("AP=8")", R"("no, not!")", R"("AAAA----")"}) {
    CHECK_THAT(cell_as(type::bytes, cell), Contains("is not base64"));
  }
}

} // namespace
} // namespace troupe::transport

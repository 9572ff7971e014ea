#include <cmath>
#include <random>

#include <nlohmann/json.hpp>

#include "test/transport/protocols/fixtures.hpp"
#include "transport/tensors/json_tree.hpp"

namespace troupe::transport {
namespace {

std::string reprinted(std::string body) {
  try {
    std::string out;
    tensors::append_value(out, tensors::json_tree(std::move(body)).root());
    return out;
  } catch (const engine::request_error& error) {
    return std::string("400 ") + error.what();
  }
}

std::string real_text(double number) {
  std::string out;
  tensors::append_real(out, number);
  return out;
}

TEST_CASE("all that Python writes is read, and written back the same") {
  const std::string body = R"({"a": [NaN, -Infinity, 123456789012345678901234567890, 1.0], )"
                           R"("\u00e9": {"b": "\ud83d\ude00\n\u007f\u0000", "c": [], "d": null}})";
  CHECK(reprinted(body) == body);
  CHECK(reprinted("\xEF\xBB\xBF\r\n[ true ,\r\n\"é\" ]\r\n") == R"([true, "\u00e9"])");
}

TEST_CASE("floats are printed as by Python") {
  CHECK(real_text(1) == "1.0");
  CHECK(real_text(-0.0) == "-0.0");
  CHECK(real_text(0.0001) == "0.0001");
  CHECK(real_text(0.00001) == "1e-05");
  CHECK(real_text(1e15) == "1000000000000000.0");
  CHECK(real_text(1e16) == "1e+16");
  CHECK(real_text(-2.2250738585072014e-308) == "-2.2250738585072014e-308");
  CHECK(real_text(NAN) == "NaN");
}

TEST_CASE("broken JSON is refused with its place and cause") {
  CHECK_THAT(reprinted("{\n\"a\": [1, 2,]\n}"), Contains("line 2") && Contains("one too many"));
  CHECK_THAT(reprinted(R"({"a": True})"), Contains(R"(at "True}")") && Contains("double quotes"));
  CHECK_THAT(reprinted(R"({"a": 007})"), Contains("number is malformed"));
  CHECK_THAT(reprinted("{'a': 1}"), Contains("double quote"));
  CHECK_THAT(reprinted("{\"a\": 1}\n{\"a\": 2}"), Contains("line 2") && Contains("JSON Lines"));
  CHECK_THAT(reprinted(R"({"a": [1, 2)"), Contains("at its end"));
  CHECK_THAT(reprinted("{\"a\": \"\xE9\"}"), Contains("not UTF-8"));
  CHECK_THAT(reprinted(std::string("{\0}\0", 4)), Contains("UTF-16"));
  CHECK_THAT(reprinted("a,b\n1,2"), Contains("Content-Type"));
  CHECK_THAT(reprinted(" "), Contains("empty"));
}

TEST_CASE("nesting has a limit") {
  CHECK(reprinted(std::string(64, '[') + std::string(64, ']')).size() == 128);
  CHECK_THAT(reprinted(std::string(100'000, '[') + std::string(100'000, ']')),
             Contains("limit of 64 levels"));
}

TEST_CASE("damaged JSON is taken exactly when another parser takes it") {
  const std::string whole = R"({"a":[1,-2.5,[true,null],{"b":"c\n"}],"d":{},"e":[]})";
  constexpr std::string_view letters = R"({}[],:"\01-.tn )";
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string body = whole;
    for (unsigned edit = 0; edit <= random() % 3; ++edit) {
      body.replace(1 + random() % (body.size() - 1), random() % 3,
                   std::string(random() % 2, letters[random() % letters.size()]));
    }
    const std::string ours = reprinted(body);
    const auto theirs = nlohmann::json::parse(body, nullptr, false);
    if (theirs.is_discarded() ? !ours.starts_with("400")
                              : nlohmann::json::parse(ours, nullptr, false) != theirs) {
      FAIL(body << " gives " << ours);
    }
  }
}

} // namespace
} // namespace troupe::transport

#include <catch2/catch.hpp>

#include "config/config_error.hpp"
#include "config/endpoint_settings.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

TEST_CASE("a whole number is digits within its range and nothing else") {
  CHECK(parse_whole_number("1", 1, 10) == 1);
  CHECK(parse_whole_number("010", 1, 10) == 10);
  const char* text = GENERATE("", "0", "11", "-1", "+1", " 1", "1 ", "1.0", "0x1", "4294967297");
  CHECK_THROWS_WITH(parse_whole_number(text, 1, 10),
                    "'" + std::string(text) + "' is not a whole number from 1 to 10");
}

TEST_CASE("the default name is the model's last part, made URL-safe") {
  const auto [model, name] = GENERATE(table<std::string, std::string>({
      {"HuggingFaceTB/SmolLM2-135M-Instruct", "SmolLM2-135M-Instruct"},
      {"owner/model@refs/pr/1", "model"},
      {"gpt2", "gpt2"},
      {"/no/such/iris.onnx", "iris.onnx"},
      {"https://host/models/iris.onnx?signature=a/b", "iris.onnx"},
      {"models:/fraud/3", "fraud"},
      {"/no/such/folder/", "folder"},
      {"/no/such/my  model", "my-model"},
      {"/no/such/模型", "model"},
      {"/", "model"},
      {std::string(300, 'a'), std::string(128, 'a')},
  }));
  CHECK(default_endpoint_name(model) == name);
  CHECK(parse_endpoint_name(name) == name);
}

TEST_CASE("a name that would change a URL or a header is refused") {
  const char* name = GENERATE("", "..", "a/b", "a b", "a?b", "a%20", "a\r\nb", "é");
  CHECK_THROWS_AS(parse_endpoint_name(name), config_error);
}

TEST_CASE("replicas are one number, or a range") {
  CHECK(parse_replicas("2") == replica_range{2, 2});
  CHECK(parse_replicas("1:4") == replica_range{1, 4});
  CHECK(parse_replicas("0:4") == replica_range{0, 4});
  CHECK_THROWS_WITH(parse_replicas("0"), Catch::Contains("such as 0:1"));
  CHECK_THROWS_WITH(parse_replicas("4:1"), Catch::Contains("from 4"));
  CHECK_THROWS_WITH(parse_replicas("257"), Catch::Contains("256"));
}

TEST_CASE("a size has a decimal or a binary unit, and is written back exactly") {
  const auto [text, bytes] = GENERATE(table<std::string, std::uint64_t>({
      {"4GiB", 4ULL << 30U},
      {"4 gi", 4ULL << 30U},
      {"4G", 4ULL << 30U},
      {"4GB", 4'000'000'000},
      {"1.1 GB", 1'100'000'000},
      {"512MiB", 512ULL << 20U},
      {"1234567", 1'234'567},
  }));
  CHECK(parse_memory(text) == bytes);
  CHECK(parse_memory(format_memory(bytes)) == bytes);
}

TEST_CASE("what is not clearly a size is refused") {
  const char* text = GENERATE("", "GiB", "16", "-1GiB", "1,5GB", "1e3GB", "nan", "inf", "4 gigs");
  CHECK_THROWS_AS(parse_memory(text), config_error);
}

TEST_CASE("a secret must fit in a header, and is never quoted") {
  CHECK(parse_secret("sk-a_b/c+d=") == "sk-a_b/c+d=");
  const char* secret = GENERATE("", "hunter 2", "hunter2\n", "hunter²");
  CHECK_THROWS_WITH(parse_secret(secret), !Catch::Contains("hunter"));
}

} // namespace
} // namespace troupe::config

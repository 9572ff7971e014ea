#include "config/model_address.hpp"

#include <catch2/catch.hpp>

namespace troupe::config {
namespace {

using Catch::Contains;

TEST_CASE("a model's spelling tells where it is, and what it is called") {
  CHECK(place_of_model("owner/name@main") == model_place::name);
  CHECK(place_of_model("/models/a://b") == model_place::path);
  CHECK(name_in_address("s3://bucket/team/forest/") == "forest");
  CHECK(name_in_address("https://host/iris.onnx?Signature=a/b#sha256=00") == "iris.onnx");
  CHECK(name_in_address("models:/churn@champion") == "churn");
  CHECK(parse_registered_model("models:/churn@champion").is_alias);
  CHECK(parse_registered_model("models:/churn/12").version == "12");
}

TEST_CASE("a URL's secrets are shown nowhere") {
  CHECK(shown_model("https://host/m.onnx?token=secret") == "https://host/m.onnx");
  CHECK(shown_model("s3://bucket/what?.onnx") == "s3://bucket/what?.onnx");
  CHECK_THROWS_WITH(check_model_address("https://me:secret@host/m.onnx"),
                    Contains("password") && !Contains("secret"));
  CHECK_THROWS_WITH(check_model_address("http://host/m.onnx?token=secret"),
                    Contains("https://") && !Contains("secret"));
}

TEST_CASE("an address that lacks a part is refused") {
  CHECK_THROWS_WITH(check_model_address("s3:///key"), Contains("names no bucket"));
  for (const char* address : {"models:/churn", "models://churn/1", "models:/churn/Production"}) {
    CHECK_THROWS_WITH(check_model_address(address), Contains("models:/NAME@ALIAS"));
  }
}

} // namespace
} // namespace troupe::config

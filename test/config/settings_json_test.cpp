#include "config/settings_json.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "config/config_error.hpp"
#include "config/sha256.hpp"

namespace troupe::config {
namespace {

using nlohmann::json;

TEST_CASE("an endpoint is written with the file's keys, and reads back as equal") {
  const endpoint_settings endpoint{.name = "chat",
                                   .model = "owner/model@main",
                                   .replicas = {2, 8},
                                   .device = device_choice::cpu,
                                   .quantize = quantize_choice::int8,
                                   .max_context = 2048,
                                   .kv_blocks = 64,
                                   .resources = {4, 3ULL << 29U},
                                   .node_labels = {{"pool", "large"}},
                                   .env = {{"EMPTY", ""}}};
  const json written = endpoint_to_json(endpoint);
  CHECK(written.dump() == json::parse(R"({"name": "chat", "model": "owner/model@main",
      "replicas": {"min": 2, "max": 8}, "device": "cpu", "quantize": "int8", "max_context": 2048,
      "kv_blocks": 64, "resources": {"cpus": 4, "memory": "1536MiB"},
      "node_labels": {"pool": "large"}, "env": {"EMPTY": ""}})")
                              .dump());
  CHECK(endpoint_from_json(written) == endpoint);
}

TEST_CASE("a request log is turned on by true or by a table, and reads back as equal") {
  const auto with_log = [](const json& log) {
    return endpoint_from_json({{"model", "m"}, {"request_log", log}});
  };
  CHECK_FALSE(with_log(false).request_log);
  CHECK(with_log(true).request_log == request_log_settings{});
  CHECK(with_log(json::object()).request_log == request_log_settings{});
  const endpoint_settings endpoint =
      with_log({{"sample", 0.1}, {"keep", "12h"}, {"max_size", "1GiB"}});
  CHECK(endpoint.request_log == request_log_settings{0.1, 43'200, 1U << 30U});
  CHECK(endpoint_from_json(endpoint_to_json(endpoint)) == endpoint);
  CHECK_THROWS_WITH(with_log({{"keep", 7}}), Catch::Contains("it has no unit"));
  CHECK_THROWS_WITH(with_log({{"sample", 10}}), Catch::Contains("from 0 to 1"));
  CHECK_THROWS_WITH(with_log("yes"), Catch::Contains("true, false or a table"));
}

TEST_CASE("a split endpoint is written without replicas, and reads back as equal") {
  const endpoint_settings endpoint =
      endpoint_from_json({{"model", "m"}, {"prefill", "0:2"}, {"decode", 3}});
  CHECK(endpoint.split == split_replicas{{0, 2}, {3, 3}});
  CHECK(endpoint.replicas == replica_range{3, 5});
  const json written = endpoint_to_json(endpoint);
  CHECK(written.at("prefill").dump() == R"({"max":2,"min":0})");
  CHECK_FALSE(written.contains("replicas"));
  CHECK(endpoint_from_json(written) == endpoint);
}

TEST_CASE("null is absent, and the URL gives the name") {
  const json object = {{"model", "m"}, {"name", nullptr}, {"resources", {{"cpus", nullptr}}}};
  CHECK(endpoint_from_json(object, "chat") == endpoint_settings{.name = "chat", .model = "m"});
}

TEST_CASE("wrong JSON is refused by key") {
  const auto [text, complaint] = GENERATE(table<std::string, std::string>({
      {R"([])", "must be a JSON object"},
      {R"({})", "model: it is missing"},
      {R"({"model": "m", "name": "other"})", "name: 'other' is not 'chat'"},
      {R"({"model": "m", "name": 1})", "name: it is a whole number"},
      {R"({"model": "m", "replica": 2})", "did you mean 'replicas'?"},
      {R"({"model": "m", "replicas": 18446744073709551615})", "from 0 to 256"},
      {R"({"model": "m", "kv_blocks": 1.5, "runtime": 1})", "| runtime: it is a whole number"},
      {R"({"model": "m", "prefill": 1, "decode": null})", "prefill: decode is missing"},
      {R"({"model": "m", "decode": 1, "replicas": 1})", "decode: replicas is given too"},
      {R"({"model": "m\u0000"})", "control character"},
      {R"({"model": "m", "env": {"A=B": "c"}})", "env.A=B: it is not the name"},
      {R"({"model": )" + std::string(5000, '[') + std::string(5000, ']') + "}", "it is a list"},
  }));
  CHECK_THROWS_WITH(endpoint_from_json(json::parse(text), "chat"), Catch::Contains(complaint));
}

TEST_CASE("terms and targets read back as equal, and empty ones stay mentioned") {
  const json full = json::parse(R"({"endpoints": ["a", "b"], "provisioned": {"a": 0.1},
      "limits": {"requests": 600, "tokens": 10000000000, "model_units": 12.5}})");
  const json empty = json::parse(R"({"endpoints": "*", "limits": {}, "provisioned": {}})");
  for (json object : {full, empty, json{{"endpoints", json::array()}}, json::object()}) {
    object.update({{"name", "t"}, {"key_sha256", sha256_hex("abc")}});
    CHECK(tenant_to_json(tenant_from_json(object)).dump() == object.dump());
  }
  const auto time = GENERATE(as<std::string>{}, R"("300ms")", R"("0.3 S")", R"("0.3")", "0.3");
  const json targets{{"first_token", json::parse(time)}, {"tokens_per_second", 20}};
  const endpoint_settings endpoint = endpoint_from_json({{"model", "m"}, {"targets", targets}});
  CHECK(endpoint.targets == target_settings{0.3, 20});
  CHECK(endpoint_from_json(endpoint_to_json(endpoint)) == endpoint);
}

TEST_CASE("a tenant in JSON has a hash, and cannot name a variable") {
  const tenant_settings tenant{"search", sha256_hex("abc")};
  CHECK(tenant.key_sha256 == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(tenant_from_json(tenant_to_json({tenant})) == tenant);
  CHECK_THROWS_WITH(tenant_from_json({{"key_env", "HOME"}}, "a"), Catch::StartsWith("key_env"));
  CHECK_THROWS_WITH(tenant_from_json(json::object(), "a"), Catch::Contains("missing"));
}

} // namespace
} // namespace troupe::config

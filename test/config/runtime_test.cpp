#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "config/runtime_keys.hpp"
#include "config/runtime_rules.hpp"
#include "config/settings_json.hpp"

namespace troupe::config {
namespace {

endpoint_settings endpoint_with(const std::string& keys) {
  return endpoint_from_json(nlohmann::json::parse(R"({"model": "m", )" + keys + "}"));
}

TEST_CASE("the keys of a runtime are written as they were read") {
  const std::string keys = GENERATE(
      R"("runtime": "mlflow", "independent_rows": false, "hang_timeout": "90s")",
      R"("runtime": "llama.cpp", "command": ["--alias", ""], "slots": 4, "max_context": 512)",
      R"("runtime": "remote", "url": "https://host/v1", "key_env": "HOST_KEY")",
      R"("runtime": "command", "command": ["server", "{port}"], "protocol": "open_inference",
         "probe": {"path": "/infer", "body": "{\n}"})");
  const endpoint_settings endpoint = endpoint_with(keys);
  const nlohmann::json written = endpoint_to_json(endpoint);
  const nlohmann::json given = nlohmann::json::parse("{" + keys + "}");
  for (const auto& [key, value] : given.items()) {
    CHECK(written.at(key).dump() == value.dump());
  }
  CHECK(endpoint_from_json(written) == endpoint);
}

TEST_CASE("a wrong key of a runtime is refused by name") {
  const auto [keys, complaint] = GENERATE(table<std::string, std::string>({
      {R"("runtime": "llamacpp")",
       "runtime: 'llamacpp' is not a runtime; did you mean 'llama.cpp'"},
      {R"("runtime": "zzz", "url": "http://h")", "use one of troupe, onnx, mlflow"},
      {R"("runtime": "onnx", "quantize": "int8")",
       "quantize: it is for runtime troupe, but the runtime is onnx; leave it out"},
      {R"("runtime": "vllm", "prefill": 1, "decode": 1)", "prefill: it is for runtime troupe"},
      {R"("runtime": "vllm", "independent_rows": true)", "it is for runtimes onnx and mlflow"},
      {R"("runtime": "command")", "command: it is missing"},
      {R"("runtime": "command", "command": [])", "command: it is empty"},
      {R"("runtime": "command", "command": ["a", "\u0000"])", "zero byte"},
      {R"("runtime": "remote")", "url: it is missing"},
      {R"("url": "http://h")", "url: it is for runtime remote; name the runtime"},
      {R"("runtime": "remote", "url": "host/v1")", "url: it is not a URL"},
      {R"("runtime": "remote", "url": "http://h", "key_env": "TROUPE_ADMIN_TOKEN")", "own secret"},
      {R"("probe": {"body": "{}"})", "probe.path: it is missing"},
      {R"("probe": {"path": "/a b"})", "probe.path: '/a b' is not the path"},
      {R"("probe": {"path": "/a", "body": "{"})", "probe.body: it is not JSON"},
      {R"("protocol": "grpc")", "use openai or open_inference"},
      {R"("slots": 0)", "slots: '0' is not a whole number from 1"},
      {R"("hang_timeout": 1)", "hang_timeout: "},
  }));
  CHECK_THROWS_WITH(endpoint_with(keys), Catch::Contains(complaint) && !Catch::Contains(" | "));
}

TEST_CASE("an error never quotes what may be a key") {
  const std::string keys =
      GENERATE(R"("url": "https://me:hunter2@host")", R"("url": "https://host/v1?key=hunter2")",
               R"("url": "https://host", "key_env": "sk-hunter2")");
  CHECK_THROWS_WITH(endpoint_with(R"("runtime": "remote", )" + keys), !Catch::Contains("hunter2"));
}

TEST_CASE("a key is checked again against the runtime that the files call for") {
  const endpoint_settings endpoint = endpoint_with(R"("kv_blocks": 8)");
  CHECK(misfits_of(endpoint, runtime_kind::troupe).empty());
  const misfit found = misfits_of(endpoint, runtime_kind::llama_cpp).at(0);
  CHECK(found.key == "kv_blocks");
  CHECK_THAT(found.reason, Catch::Contains("this model's files call for llama.cpp"));
}

TEST_CASE("a command line is split as a shell would, and nothing in it is run") {
  using words = std::vector<std::string>;
  CHECK(parse_command(" serve\t--port {port}\n") == words{"serve", "--port", "{port}"});
  CHECK(parse_command(R"(a\ b 'c "$d' "e\"\f" '' g'h i')") ==
        words{"a b", "c \"$d", "e\"\\f", "", "gh i"});
  CHECK_THROWS_WITH(parse_command("a 'b"), Catch::Contains("not closed"));
  CHECK_THROWS_WITH(parse_command("a > log"), Catch::Contains("no shell runs it, so '>'"));
  CHECK_THROWS_WITH(parse_command("a $HOME"), Catch::Contains("sh -c"));
  CHECK_THROWS_WITH(parse_command("  "), Catch::Contains("it is empty"));
}

TEST_CASE("a model is only a name where no server is given its files") {
  CHECK(needs_model_files(endpoint_with(R"("runtime": "vllm")")));
  CHECK(needs_model_files(endpoint_with(R"("runtime": "command", "command": "a -m={model}")")));
  CHECK_FALSE(needs_model_files(endpoint_with(R"("runtime": "command", "command": "a")")));
  CHECK_FALSE(needs_model_files(endpoint_with(R"("runtime": "remote", "url": "http://h")")));
}

} // namespace
} // namespace troupe::config

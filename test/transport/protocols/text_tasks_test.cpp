#include <nlohmann/json.hpp>

#include "test/transport/protocols/fixtures.hpp"
#include "transport/text_tasks/embeddings.hpp"
#include "transport/text_tasks/rerank.hpp"

namespace troupe::transport {
namespace {

using text_tasks::decode_embeddings;
using text_tasks::decode_rerank;
using texts = std::vector<std::string>;
using id_rows = std::vector<std::vector<std::int32_t>>;

TEST_CASE("an embedding's input has four forms") {
  CHECK(decode_embeddings(R"({"input":"a","dimensions":null})").texts == texts{"a"});
  CHECK(decode_embeddings(R"({"input":["a",""]})").texts == texts{"a", ""});
  CHECK(decode_embeddings(R"({"input":[1,2]})").token_ids == id_rows{{1, 2}});
  CHECK(decode_embeddings(R"({"input":[[1],[2,3]]})").token_ids == id_rows{{1}, {2, 3}});

  const auto cut = decode_embeddings(R"({"input":"a","truncate_prompt_tokens":-1})");
  CHECK((cut.may_cut && !cut.max_tokens));
  CHECK(decode_embeddings(R"({"input":"a","truncate_prompt_tokens":9})").max_tokens == 9U);
}

TEST_CASE("a wrong embedding request names its field") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"{}", "'input' is required"},
      {R"({"input":[]})", "'input' must be"},
      {R"({"input":["a",1]})", "'input[1]' must be a string"},
      {R"({"input":[[1],[]]})", "'input[1]' must be an array of at least one"},
      {R"({"input":[1,-2]})", "'input[1]' must be a token id"},
      {R"({"input":"a","encoding_format":"int8"})", R"("float" or "base64")"},
      {R"({"input":"a","dimensions":0})", "'dimensions' must be"},
      {R"({"input":"a","truncate_prompt_tokens":0})", "or -1"},
  }));
  CHECK_THROWS_WITH(decode_embeddings(body), Contains(message));
}

TEST_CASE("embeddings are floats or little-endian base64, in input order") {
  const engine::tensor vectors = numbers("", type::float32, {2, 2}, {0.6F, -0.8F, 1.0F, -2.0F});
  const auto reply = [&](text_tasks::embedding_format format) {
    return nlohmann::json::parse(text_tasks::encode_embeddings(vectors, format, "m", 5).body);
  };
  CHECK(reply({})["data"][0]["embedding"] == nlohmann::json{0.6F, -0.8F});
  CHECK(reply({})["usage"] == nlohmann::json{{"prompt_tokens", 5}, {"total_tokens", 5}});
  CHECK(reply({.is_base64 = true})["data"][1] ==
        nlohmann::json{{"object", "embedding"}, {"index", 1}, {"embedding", "AACAPwAAAMA="}});
  CHECK_THROWS_WITH(reply({.dimensions = 3}), Contains("is 3") && Contains("have 2"));
}

TEST_CASE("a shortened embedding has unit length only if the whole one had") {
  const engine::tensor vectors = numbers("", type::float32, {2, 2}, {-0.6F, 0.8F, 3.0F, 4.0F});
  const auto data = nlohmann::json::parse(
      text_tasks::encode_embeddings(vectors, {.dimensions = 1}, "m", 1).body)["data"];
  CHECK(data[0]["embedding"][0] == -1);
  CHECK(data[1]["embedding"] == nlohmann::json::array({3}));
}

TEST_CASE("documents are ranked best first, and ties keep their order") {
  const auto request = decode_rerank(R"({"query":"q","top_n":2,"return_documents":true,)"
                                     R"("documents":["a",{"text":"b","id":7},"c\n"]})");
  CHECK(request.documents == texts{"a", "b", "c\n"});
  const std::vector<std::size_t> cut{0, 2};
  const engine::tensor scores = numbers("", type::float32, {3}, {0.25F, 0.5F, 0.5F});
  const auto reply =
      nlohmann::json::parse(text_tasks::encode_rerank(scores, request, "r", "m", 9, cut).body);
  CHECK(reply["results"] == nlohmann::json::parse(R"([
    {"index":1,"relevance_score":0.5,"document":{"text":"b","id":7}},
    {"index":2,"relevance_score":0.5,"document":{"text":"c\n"}}])"));
  CHECK(reply["meta"]["warnings"][0] == "These documents were cut to fit: 0, 2.");
  CHECK(reply["usage"]["total_tokens"] == 9);
}

TEST_CASE("a rerank reads the fields that it is told to") {
  CHECK(decode_rerank(R"({"query":"q","rank_fields":["b","a"],"documents":[{"a":"1","b":"2"}]})")
            .documents == texts{"b: 2\na: 1"});
  CHECK_THROWS_WITH(decode_rerank(R"({"query":"q","documents":[{"body":"a"}]})"),
                    "'documents[0].text' is required.");
  CHECK_THROWS_WITH(decode_rerank(R"({"query":"q","documents":[]})"), Contains("at least one"));
  CHECK_THROWS_WITH(decode_rerank(R"({"query":"q","documents":["a"],"max_chunks_per_doc":2})"),
                    Contains("not supported"));

  const auto error =
      nlohmann::json::parse(text_tasks::rerank_error_body(http::status::bad_request, "no"));
  CHECK((error["message"] == "no" && error["error"]["message"] == "no"));
}

} // namespace
} // namespace troupe::transport

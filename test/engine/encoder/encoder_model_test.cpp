#include "engine/encoder/encoder_model.hpp"

#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "engine/encoder/token_rows.hpp"
#include "engine/types/request_error.hpp"
#include "engine/types/rows.hpp"
#include "test/engine/encoder/encoder_folder.hpp"

namespace troupe::test {
namespace {

using Catch::Contains;
using engine::encoder_model;
using texts = std::vector<std::string>;
using id_rows = std::vector<std::vector<engine::token_id>>;

id_rows ids_of(const engine::prediction_request& request) {
  id_rows rows;
  for (const auto& row : engine::read_token_rows(request)) {
    rows.push_back(row.ids);
  }
  return rows;
}

engine::tensor text_column(std::string name, texts cells, std::vector<std::uint64_t> gaps = {}) {
  return {.name = std::move(name),
          .type = engine::element_type::text,
          .shape = {cells.size()},
          .strings = std::move(cells),
          .gaps = std::move(gaps)};
}

TEST_CASE("a folder with a config and a tokenizer is an encoder's, unless it is MLflow's") {
  const encoder_folder folder;
  CHECK(engine::is_encoder(folder.path()));
  folder.write("MLmodel", "flavors: {}");
  CHECK_FALSE(engine::is_encoder(folder.path()));
  CHECK_FALSE(engine::is_encoder(temporary_folder().path()));
}

TEST_CASE("rows of any lengths are merged and cut up again") {
  const encoder_model model(encoder_folder().source());
  auto batch = model.embed(texts{"a", "B c é"}, {}).request;
  const auto more = model.embed(id_rows{{10}}, {}).request;
  REQUIRE(engine::can_join(batch, more));
  engine::append_rows(batch, more);
  CHECK(ids_of(batch) == id_rows{{2, 5, 3}, {2, 6, 7, 9, 3}, {10}});
  CHECK(batch.row_tokens == std::vector<std::uint32_t>{3, 5, 1});
  CHECK(engine::slice_rows(batch, 2, 1) == more);
  CHECK_THROWS_AS(engine::read_token_rows({.inputs = {text_column("tokens", {"abcd"})}}),
                  engine::prediction_error);
}

TEST_CASE("a long text is refused, or cut if that is asked for") {
  const encoder_model model(encoder_folder().source());
  const texts input{"a b c d e f", "a b c d e f a"};
  CHECK_THROWS_WITH(model.embed(input, {}), Contains("input[1] has 9 tokens, and the limit is 8") &&
                                                Contains("truncate_prompt_tokens"));
  const auto cut = model.embed(input, {.may_cut = true, .max_tokens = 100});
  CHECK(ids_of(cut.request) == id_rows(2, {2, 5, 6, 7, 8, 9, 10, 3}));
  CHECK(cut.cut_rows == std::vector<std::size_t>{1});
  CHECK(ids_of(model.embed(input, {.may_cut = true, .max_tokens = 3}).request) ==
        id_rows(2, {2, 5, 3}));
  CHECK_THROWS_WITH(model.embed(input, {.may_cut = true, .max_tokens = 2}), Contains("no room"));
}

TEST_CASE("a text is cut on the side that its tokenizer names") {
  const encoder_folder folder;
  folder.write("tokenizer_config.json", R"({"truncation_side": "left"})");
  const encoder_model model(folder.source());
  CHECK(ids_of(model.embed(texts{"a b c"}, {.may_cut = true, .max_tokens = 4}).request) ==
        id_rows{{2, 6, 7, 3}});
}

TEST_CASE("bad rows are refused by their place") {
  const encoder_model model(encoder_folder().source());
  CHECK_THROWS_WITH(model.embed(id_rows{{5}, {11}}, {}),
                    "input[1] has the token id 11, and the model's run from 0 to 10");
  CHECK_THROWS_WITH(model.embed(id_rows{{-1}}, {}), Contains("token id -1"));
  CHECK_THROWS_WITH(model.embed(id_rows{{5}, {}}, {}), Contains("input[1] has no tokens"));
  CHECK_THROWS_WITH(model.embed(texts{"a\xFF"}, {}), Contains("input[0]") && Contains("byte 1"));
  CHECK_THROWS_AS(model.embed(texts{}, {}), engine::request_error);
}

TEST_CASE("each task points to its own route") {
  CHECK_THROWS_WITH(encoder_model(encoder_folder().source()).rerank("a", texts{"b"}, {}),
                    Contains("/v1/embeddings"));
  CHECK_THROWS_WITH(encoder_model(encoder_folder(one_label).source()).embed(texts{"b"}, {}),
                    Contains("/v1/rerank"));
  CHECK_THROWS_WITH(encoder_model(encoder_folder(two_labels).source()).embed(texts{"b"}, {}),
                    Contains("/invocations"));
}

TEST_CASE("of a pair, the longer text gives way first") {
  const encoder_model model(encoder_folder(one_label).source());
  const texts documents{"e", "f f f f f f"};
  const auto rows = model.rerank("a", documents, {.may_cut = true});
  CHECK(ids_of(rows.request) == id_rows{{2, 5, 3, 9, 3}, {2, 5, 3, 10, 10, 10, 10, 3}});
  CHECK(engine::read_token_rows(rows.request)[0].types == std::vector<std::uint8_t>{0, 0, 0, 1, 1});
  CHECK(rows.cut_rows == std::vector<std::size_t>{1});

  CHECK(ids_of(model.rerank("a a a a a a", documents, {.may_cut = true}).request) ==
        id_rows{{2, 5, 5, 5, 5, 3, 9, 3}, {2, 5, 5, 3, 10, 10, 10, 3}});
  CHECK(model.rerank("a", documents, {.max_document_tokens = 2}).request.row_tokens ==
        std::vector<std::uint32_t>{5, 6});
}

TEST_CASE("a table's rows are texts or pairs") {
  const encoder_model model(encoder_folder(two_labels).source());
  engine::prediction_request table{
      .inputs = {text_column("text", {"a", "b"}), text_column("text_pair", {"", "c"}, {0})}};
  CHECK(ids_of(model.encode(table).request) == id_rows{{2, 5, 3}, {2, 6, 3, 7, 3}});

  table.inputs = {text_column("text", {"a a a a a a a"})};
  CHECK_THROWS_WITH(model.encode(table), Contains("text[0] has 9 tokens") && Contains("truncate"));
  table.params = R"({"truncate": true})";
  CHECK(model.encode(table).request.row_tokens == std::vector<std::uint32_t>{8});
  CHECK(model.encode(table).request.params.empty());

  table.inputs = {text_column("text", {"a", ""}, {1})};
  CHECK_THROWS_WITH(model.encode(table), Contains("text[1] has no value"));
}

TEST_CASE("a default prompt goes first, and the case is lowered if the files say so") {
  const encoder_folder folder;
  folder.write("tokenizer_config.json", R"({"do_lower_case": false})");
  CHECK(ids_of(encoder_model(folder.source()).embed(texts{"A"}, {}).request) == id_rows{{2, 1, 3}});
  folder.write("sentence_bert_config.json", R"({"do_lower_case": true})");
  folder.write("config_sentence_transformers.json",
               R"({"prompts": {"query": "F ", "passage": "e "}, "default_prompt_name": "query"})");
  CHECK(ids_of(encoder_model(folder.source()).embed(texts{"A"}, {}).request) ==
        id_rows{{2, 10, 5, 3}});
}

} // namespace
} // namespace troupe::test

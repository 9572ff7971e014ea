#include "engine/encoder/encoder_config.hpp"

#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "test/engine/encoder/encoder_folder.hpp"

namespace troupe::test {
namespace {

using Catch::Contains;
using engine::activation;
using engine::encoder_task;
using engine::pooling;

engine::encoder_config config_of(const encoder_folder& folder,
                                 std::optional<std::uint32_t> max_context = std::nullopt) {
  return engine::read_encoder_config(folder.source(), max_context);
}

TEST_CASE("a model without modules is an embedder of normalized means") {
  const auto config = config_of(encoder_folder());
  CHECK(config.task == encoder_task::embed);
  CHECK(config.embedding.is_assumed);
  CHECK(config.embedding.poolings == std::vector{pooling::mean});
  REQUIRE(config.embedding.steps.size() == 1);
  CHECK(std::holds_alternative<engine::normalize_step>(config.embedding.steps[0]));
}

TEST_CASE("pooling is read in both of its spellings, and normalizing only where it is listed") {
  const auto [file, expected] = GENERATE(table<std::string, std::vector<pooling>>({
      {R"({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true})",
       {pooling::first, pooling::mean}},
      {R"({"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true})", {pooling::last}},
      {R"({"pooling_mode": "max"})", {pooling::max}},
      {R"({"pooling_mode": ["weightedmean", "cls"]})", {pooling::weighted_mean, pooling::first}},
      {"{}", {pooling::mean}},
  }));
  encoder_folder folder(one_label);
  folder.add_module("Pooling", file);
  const auto config = config_of(folder);
  CHECK(config.task == encoder_task::embed);
  CHECK(config.embedding.poolings == expected);
  CHECK(config.embedding.steps.empty());
}

TEST_CASE("labels are in the order of their ids") {
  const auto config = config_of(encoder_folder(two_labels));
  CHECK(config.task == encoder_task::classify);
  CHECK(config.labels == std::vector<std::string>{"no", "yes"});
  CHECK(config_of(encoder_folder(one_label)).task == encoder_task::score);
}

TEST_CASE("scores get the activation that the files name, or that of their kind of problem") {
  const auto [fields, expected] = GENERATE(table<std::string, activation>({
      {R"("num_labels": 1)", activation::sigmoid},
      {R"("num_labels": 3)", activation::softmax},
      {R"("problem_type": "multi_label_classification")", activation::sigmoid},
      {R"("num_labels": 1, "problem_type": "regression")", activation::identity},
      {R"("sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity")",
       activation::identity},
      {R"("sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"})",
       activation::tanh},
  }));
  const encoder_folder folder(R"({"architectures": ["BertForSequenceClassification"], )" + fields +
                              "}");
  CHECK(config_of(folder).activation == expected);
  folder.write("config_sentence_transformers.json", R"({"activation_fn": "torch.nn.ReLU"})");
  CHECK(config_of(folder).activation == activation::relu);
}

TEST_CASE("a row's limit is the most specific one, within the model's positions") {
  const encoder_folder folder;
  folder.write("tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656})");
  CHECK(config_of(folder).max_tokens == 8);
  folder.write("tokenizer_config.json", R"({"model_max_length": 6})");
  CHECK(config_of(folder).max_tokens == 6);
  folder.write("sentence_bert_config.json", R"({"max_seq_length": 99})");
  CHECK(config_of(folder).max_tokens == 8);
  folder.write("sentence_bert_config.json", R"({"max_seq_length": 4})");
  CHECK(config_of(folder).max_tokens == 4);
  CHECK(config_of(folder, 7).max_tokens == 7);
  CHECK_THROWS_WITH(config_of(folder, 9), Contains("max_context is 9, but the model has 8"));

  const encoder_folder shifted(R"({"model_type": "xlm-roberta", "pad_token_id": 1})");
  CHECK(config_of(shifted).max_tokens == 6);
}

TEST_CASE("what an encoder's files ask for and is not handled is refused by name") {
  encoder_folder folder;
  folder.add_module("Pooling", R"({"include_prompt": false})");
  folder.add_module("Dense", R"({"in_features": 2, "out_features": 2})");
  REQUIRE(config_of(folder).embedding.steps.size() == 1);
  const auto [name, content, message] = GENERATE(table<std::string, std::string, std::string>({
      {"1_Pooling/config.json", R"({"pooling_mode": "median"})", R"(pooling_mode is "median")"},
      {"2_Dense/config.json", R"({"in_features": 2})", "out_features is not set"},
      {"2_Dense/config.json", R"({"use_residual": true})", "use_residual is true"},
      {"2_Dense/config.json", R"({"module_output_name": "scores"})", "module_output_name"},
      {"2_Dense/config.json",
       R"({"in_features": 2, "out_features": 2, "activation_function": "mine.Tanh"})", "mine.Tanh"},
      {"modules.json", R"([{"type": "mine.Transformer", "path": ""}])", "mine.Transformer"},
      {"modules.json", R"([{"type": "sentence_transformers.Transformer", "path": "0_BERT"}])",
       "0_BERT"},
      {"modules.json",
       R"([{"type": "sentence_transformers.Transformer", "path": ""},
           {"type": "sentence_transformers.Pooling", "path": "a/../../b"}])",
       R"(module path "../b")"},
      {"config_sentence_transformers.json", R"({"model_type": "SparseEncoder"})", "SparseEncoder"},
      {"config_sentence_transformers.json", R"({"default_prompt_name": "query"})", "prompts has"},
      {"config_sentence_transformers.json",
       R"({"default_prompt_name": "query", "prompts": {"query": "q: "}})", "include_prompt"},
      {"sentence_bert_config.json", R"({"transformer_task": "fill-mask"})", "fill-mask"},
  }));
  folder.write(name, content);
  CHECK_THROWS_WITH(config_of(folder), Contains(message));
}

TEST_CASE("other heads, other modules and gaps among the labels are refused") {
  CHECK_THROWS_WITH(
      config_of(encoder_folder(R"({"architectures": ["BertForTokenClassification"]})")),
      Contains("BertForTokenClassification"));
  CHECK_THROWS_WITH(config_of(encoder_folder(R"({"id2label": {"0": "a", "2": "c"},
                                  "architectures": ["BertForSequenceClassification"]})")),
                    Contains("id2label.1 is not set"));
  encoder_folder folder;
  folder.add_module("Pooling", "{}");
  folder.add_module("LayerNorm", "{}");
  CHECK_THROWS_WITH(config_of(folder), Contains("models.LayerNorm\" is not supported"));
}

} // namespace
} // namespace troupe::test

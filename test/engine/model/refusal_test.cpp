#include <fmt/format.h>
#include <sys/stat.h>

#include <random>

#include <catch2/catch.hpp>

#include "test/engine/model/support/edited_model.hpp"
#include "test/engine/model/support/plain_forward.hpp"

namespace troupe::test {
namespace {

using Catch::Contains;

struct bad_fields {
  std::string model;
  std::string fields;
  std::string message;
};

struct bad_bytes {
  std::string bytes;
  std::string message;
};

} // namespace

TEST_CASE("a config field that is wrong or not handled is refused by name") {
  // clang-format off
  const auto [model, fields, message] = GENERATE(values<bad_fields>({
      {"llama", R"({"model_type": "gemma2"})",
       R"(model_type is "gemma2", but the supported families are gpt2, idefics3, llama, mistral, qwen2, )"},
      {"llama", R"({"model_type": null})", "model_type is null"},
      {"llama", R"({"model_type": "two\nlines"})", R"(model_type is "two\nlines")"},
      {"llama", R"({"model_type": ")" + std::string(5000, 'x') + R"("})", "xxx..., but"},
      {"llama", R"({"model_type": 7})", "model_type is 7, but it must be a string"},
      {"llama", R"({"architectures": ["LlamaForSequenceClassification"]})", "Classification"},
      {"llama", R"({"architectures": "LlamaForCausalLM"})", "must be a list of strings"},
      {"llama", R"({"quantization_config": {"quant_method": "awq"}})",
       R"(quantization_config is {"quant_method":"awq"})"},
      {"llama", R"({"auto_map": {"AutoModelForCausalLM": "a.B"}})", "auto_map.AutoModelFor"},
      {"llama", R"({"transformers_weights": "a.safetensors"})", "transformers_weights"},
      {"llama", R"({"is_causal": false})", "is_causal is false"},
      {"llama", R"({"attention_chunk_size": 64})", "attention_chunk_size is 64"},
      {"llama", R"({"hidden_act": "gelu"})", R"(hidden_act is "gelu")"},
      {"llama", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor is 0.5"},
      {"llama", R"({"rope_parameters": {"partial_rotary_factor": 0.5}})",
       "rope_parameters.partial_rotary_factor is 0.5"},
      {"llama", R"({"rope_interleaved": true})", "rope_interleaved is true"},
      {"llama", R"({"rope_scaling": {"type": "dynamic"}})", R"(rope_scaling.type is "dynamic")"},
      {"llama", R"({"rope_parameters": {"rope_type": "longrope"}})", R"(rope_type is "longrope")"},
      {"llama", R"({"rope_parameters": {"full_attention": {"rope_theta": 9}}})", "full_attention"},
      {"llama", R"({"rope_scaling": "linear"})", "it must be an object"},
      {"llama", R"({"rope_scaling": {"type": "linear"}})", "rope_scaling.factor is not set"},
      {"llama", R"({"rope_scaling": {"type": "linear", "factor": 0}})", "it must be above 0"},
      {"llama", R"({"rope_scaling": {"type": "llama3", "factor": 8, "low_freq_factor": 4,
                                     "high_freq_factor": 1}})", "high_freq_factor is 1"},
      {"llama", R"({"rope_scaling": {"factor": 2}})", "rope_scaling.type is not set"},
      {"qwen2-yarn", R"({"rope_scaling": {"type": "yarn", "factor": 2}})", "hides the rope_theta"},
      {"llama", R"({"rope_theta": null})", "rope_theta is null, but it needs a value"},
      {"llama", R"({"rms_norm_eps": null})", "rms_norm_eps is null"},
      {"qwen2", R"({"max_window_layers": null})", "max_window_layers is null"},
      {"qwen3-moe", R"({"num_experts_per_tok": null})", "num_experts_per_tok is null"},
      {"gpt2", R"({"scale_attn_weights": null})", "scale_attn_weights is null"},
      {"llama", R"({"rope_theta": 1})", "rope_theta is 1"},
      {"llama", R"({"rope_theta": 1e300})", "rope_theta is 1e+300"},
      {"llama", R"({"sliding_window": 128})", "sliding_window is 128"},
      {"llama", R"({"rms_norm_eps": "1e-5"})", R"(rms_norm_eps is "1e-5")"},
      {"llama", R"({"attention_bias": 1})", "attention_bias is 1, but it must be true or false"},
      {"llama", R"({"num_attention_heads": 0})", "a whole number from 1 to 1024"},
      {"llama", R"({"num_hidden_layers": 4000000000000})", "num_hidden_layers is 4000000000000"},
      {"llama", R"({"hidden_size": -64})", "hidden_size is -64"},
      {"llama", R"({"vocab_size": 291.5})", "vocab_size is 291.5"},
      {"llama", R"({"num_key_value_heads": 3})", "3 does not divide the 4 attention heads"},
      {"llama", R"({"head_dim": 15})", "head_dim is 15"},
      {"llama", R"({"hidden_size": 2})", "the head size of 0"},
      {"qwen2", R"({"layer_types": ["full_attention"]})", "the model has 2 layers"},
      {"qwen2", R"({"layer_types": ["full_attention", "linear_attention"]})", "linear_attention"},
      {"qwen2", R"({"sliding_window": 0})", "sliding_window is 0"},
      {"qwen3-yarn", R"({"use_sliding_window": false})", "the model has no sliding window"},
      {"qwen3-moe", R"({"num_experts_per_tok": 7})", "a layer has only 6 experts"},
      {"qwen3-moe", R"({"decoder_sparse_step": 0})", "decoder_sparse_step is 0"},
      {"qwen3-moe", R"({"mlp_only_layers": [-1]})", "mlp_only_layers is [-1]"},
      {"qwen3-moe-stacked", R"({"layer_types": ["full_attention", "sliding_attention"]})",
       "applies to every layer"},
      {"gpt2", R"({"scale_attn_by_inverse_layer_idx": true})", "inverse_layer_idx is true"},
      {"gpt2", R"({"add_cross_attention": true})", "add_cross_attention is true"},
      {"gpt2", R"({"activation_function": "gelu"})", R"(activation_function is "gelu")"},
      {"gpt2", R"({"n_head": 5})", "n_head is 5, but it must divide the hidden size of 72"},
  }));
  // clang-format on
  CAPTURE(model, fields);
  const edited_model copy(model);
  copy.set(fields);
  CHECK_THAT(refusal_of({copy.path()}), Contains("config.json: ") && Contains(message));
}

TEST_CASE("a config that does not fit the weights is refused") {
  const auto [model, fields, message] = GENERATE(values<bad_fields>({
      {"llama", R"({"vocab_size": 300})", "shape [291, 64], but config.json calls for [300, 64]"},
      {"llama", R"({"num_hidden_layers": 3})", "layers.2.input_layernorm.weight is missing"},
      {"llama", R"({"num_hidden_layers": 1})", "layers.1.input_layernorm.weight has no place"},
      {"llama", R"({"tie_word_embeddings": false})", "lm_head.weight is missing"},
      {"llama", R"({"mlp_bias": true})", "gate_proj.bias is missing"},
      {"llama-biases", R"({"attention_bias": false})", "k_proj.bias has no place"},
      {"qwen3-moe-stacked", R"({"moe_intermediate_size": 262144})", "calls for [5, 524288, 56]"},
      {"gpt2", R"({"n_positions": 1024})", "wpe.weight has the shape [512, 72]"},
  }));
  CAPTURE(model, fields);
  const edited_model copy(model);
  copy.set(fields);
  CHECK_THAT(refusal_of({copy.path()}), Contains("model.safetensors: ") && Contains(message));
}

TEST_CASE("a config that is not a JSON object is refused") {
  const auto [bytes, message] = GENERATE(values<bad_bytes>({
      {"", "the file is empty"},
      {"{\n\"a\": 1,\n}", "not valid JSON: parse error at line 3"},
      {"{\"a\": \"\xFF\"}", "not valid JSON"},
      {"{\"a\": 1e999}", "not valid JSON"},
      {"[]", "must hold a JSON object"},
      {"\xFF\xFE{", "UTF-16"},
      {std::string(100'000, '['), "nests more than 64 deep"},
      {fmt::format("[{}", fmt::join(std::vector<std::string_view>(50'001, R"({"a":0})"), ",")),
       "more than 50000 keys"},
      {std::string(5'000'000, ' '), "5000000 bytes"},
  }));
  const edited_model copy("llama");
  copy.write("config.json", bytes);
  CHECK_THAT(refusal_of({copy.path()}), Contains("config.json: ") && Contains(message));
}

TEST_CASE("a damaged safetensors file is refused") {
  const auto one_tensor = [](const std::string& shape, const std::string& offsets) {
    return R"("a": {"dtype": "F32", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}";
  };
  const auto file_of = [](const std::string& entries) {
    return safetensors_file("{" + entries + "}", "12345678");
  };
  const auto [bytes, message] = GENERATE_REF(values<bad_bytes>({
      {"", "the file is empty"},
      {"abc", "truncated: it has 3 bytes and needs 8"},
      {"version https://git-lfs.github.com/spec/v1\nsize 9\n", "run `git lfs pull`"},
      {"<!DOCTYPE html>", "not a safetensors file"},
      {std::string(16, '\xFF'), "not a safetensors file"},
      {std::string(4096, '\0'), "its header is not a JSON object"},
      {safetensors_file("[]", ""), "its header is not a JSON object"},
      {safetensors_file(std::string(100'000, '['), ""), "its header is not a JSON object"},
      {file_of(R"("a\nb": 1)"), "a b lacks a valid dtype"},
      {file_of(one_tensor("[-2]", "[0, 8]")), "a lacks a valid"},
      {file_of(one_tensor("[2]", "[0]")), "a lacks a valid"},
      {file_of(one_tensor("[3]", "[0, 8]")), "do not fit its shape"},
      {file_of(one_tensor("[2]", "[8, 0]")), "do not fit its shape"},
      {file_of(one_tensor("[4611686018427387906]", "[0, 8]")), "do not fit its shape"},
      {file_of(one_tensor("[1099511627776]", "[0, 4398046511104]")), "truncated"},
      {file_of(one_tensor("[1]", "[4, 8]")), "a does not start where"},
      {file_of(one_tensor("[1]", "[0, 4]")), "4 bytes follow its last tensor"},
      {file_of(one_tensor("[1]", "[0, 4]") + "," + one_tensor("[1]", "[4, 8]")), "listed twice"},
  }));
  const edited_model copy("llama");
  copy.write("model.safetensors", bytes);
  CHECK_THAT(refusal_of({copy.path()}), Contains("model.safetensors: ") && Contains(message));
}

TEST_CASE("a truncated file is refused with both sizes") {
  const edited_model copy("llama");
  const auto file = copy.path() / "model.safetensors";
  const auto size = file_size(file);
  resize_file(file, size - 1);
  CHECK_THAT(refusal_of({copy.path()}), Contains("has " + std::to_string(size - 1) +
                                                 " bytes and needs " + std::to_string(size)));
  resize_file(file, 100);
  CHECK_THAT(refusal_of({copy.path()}), Contains("truncated: it has 100 bytes"));
}

TEST_CASE("a header with a changed digit is refused or read in bounds") {
  const edited_model copy("llama");
  const std::string intact = copy.read("model.safetensors");
  const std::size_t header_end = intact.find("]}}");
  std::mt19937 draws(1);
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = intact;
    bytes[bytes.find_first_of("0123456789", draws() % header_end)] =
        static_cast<char>('0' + draws() % 10);
    copy.write("model.safetensors", bytes);
    try {
      const engine::checkpoint model = copy.open();
      CHECK(values_of(model.final_norm.scale).size() == 64);
    } catch (const engine::model_error&) {
      ++refused;
    }
  }
  CHECK(refused > 150);
}

TEST_CASE("missing and misplaced files are refused") {
  const edited_model copy("llama");
  const auto weights = copy.path() / "model.safetensors";
  remove(weights);
  std::string message;
  SECTION("no weights") {
    message = "there is no model.safetensors or model.safetensors.index.json";
  }
  SECTION("pickled weights") {
    copy.write("pytorch_model.bin", "PK");
    message = "pytorch_model.bin is in a format that is not supported";
  }
  SECTION("a dangling link") {
    create_symlink(copy.path() / "gone", weights);
    message = "model.safetensors: the file is missing";
  }
  SECTION("a named pipe") {
    REQUIRE(mkfifo(weights.c_str(), 0600) == 0);
    message = "not a regular file";
  }
  SECTION("no config") {
    remove(copy.path() / "config.json");
    message = "config.json: the file is missing";
  }
  CHECK_THAT(refusal_of({copy.path()}), Contains(message));
}

TEST_CASE("shards that do not fit their index are refused") {
  const edited_model copy("llama3");
  const std::string shard = "model-00002-of-00003.safetensors";
  const std::string index = "model.safetensors.index.json";
  std::string message;
  SECTION("a missing shard") {
    remove(copy.path() / shard);
    message = shard + ": the file is missing";
  }
  SECTION("another shard under its name") {
    copy.write(shard, copy.read("model-00001-of-00003.safetensors"));
    message = "in this shard, but it is not there";
  }
  SECTION("a shard in another folder") {
    const std::string place = GENERATE("../", "/");
    copy.write(index, R"({"weight_map": {"a": ")" + place + shard + R"("}})");
    message = "outside the model's folder";
  }
  SECTION("an index of another form") {
    copy.write(index, GENERATE("{}", "{", R"({"weight_map": {"a": 1}})"));
    message = "not JSON with a weight_map";
  }
  CHECK_THAT(refusal_of({copy.path()}), Contains(message));
}

TEST_CASE("tensors that are quantized or left over are refused by name") {
  const edited_model copy("llama");
  copy.fill_tensor("score.weight", {2, 64}, 1);
  CHECK_THAT(refusal_of({copy.path()}), Contains("score.weight has no place"));
  copy.put_tensor("model.norm.weight", "F8_E4M3", {64}, std::string(64, '\0'));
  CHECK_THAT(refusal_of({copy.path()}), Contains("model.norm.weight has the type F8_E4M3"));
}

TEST_CASE("an adapter that cannot be merged is refused by name") {
  const auto [base, fields, message] = GENERATE(values<bad_fields>({
      {"llama", R"({"peft_type": "IA3"})", R"(peft_type is "IA3")"},
      {"llama", R"({"task_type": "SEQ_CLS"})", R"(task_type is "SEQ_CLS")"},
      {"llama", R"({"use_dora": true})", "use_dora is true"},
      {"llama", R"({"lora_bias": true})", "lora_bias is true"},
      {"llama", R"({"layer_replication": [[0, 2], [1, 2]]})", "layer_replication"},
      {"llama", R"({"a_future_variant": {"on": true}})", "a_future_variant"},
      {"llama", R"({"init_lora_weights": "pissa"})", R"(init_lora_weights is "pissa")"},
      {"llama", R"({"lora_alpha": null})", "lora_alpha is null"},
      {"llama", R"({"r": 0})", "r is 0"},
      {"llama", R"({"r": 5})", "has the shape [64, 4]"},
      {"llama", R"({"rank_pattern": {"[": 4}})", "not a usable regular expression"},
      {"qwen2", "{}", "with its base model calls for [112, 4]"},
      {"gpt2", "{}", "down_proj.lora_A.weight has no place"},
  }));
  CAPTURE(base, fields);
  const edited_model adapter("llama-lora");
  adapter.set(fields);
  CHECK_THAT(refusal_of({tiny_model(base), adapter.path()}),
             Contains("/adapter_") && Contains(message));
}

TEST_CASE("half of a LoRA pair is refused") {
  const edited_model adapter("llama-lora");
  const std::string half = GENERATE("lora_A", "lora_B");
  adapter.remove_tensor("base_model.model.model.layers.0.self_attn.q_proj." + half + ".weight");
  CHECK_THAT(refusal_of({tiny_model("llama"), adapter.path()}), Contains("q_proj.lora_B.weight"));
}

} // namespace troupe::test

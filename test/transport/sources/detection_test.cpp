#include <catch2/catch.hpp>

#include "test/transport/sources/scratch.hpp"
#include "transport/sources/resolve_model.hpp"

namespace troupe::transport {
namespace {

using Catch::Contains;
using config::runtime_kind;
using file_set = std::map<std::string, std::string>;

/// Here a graph holds just the name of its external data, if it has any.
std::vector<std::filesystem::path> data_named_in(const std::filesystem::path& graph) {
  const std::filesystem::path name = test::content_of(graph);
  return name.empty() ? std::vector<std::filesystem::path>() : std::vector{name};
}

std::string config_of(const std::string& model_class) {
  return R"({"architectures": [")" + model_class + R"("]})";
}

/// "RUNTIME FILE: NAMES", or the error.
std::string choice(const file_set& files, std::optional<runtime_kind> runtime = std::nullopt,
                   const std::string& name = "") {
  const test::scratch folder;
  for (const auto& [file, content] : files) {
    folder.put(file, content);
  }
  const auto obstacle = [](const std::filesystem::path& config) {
    return test::content_of(config).find("Gemma") == std::string::npos
               ? std::nullopt
               : std::optional<std::string>("it is Gemma");
  };
  try {
    const resolved_model found =
        resolve_model({folder.path() / name, {{data_named_in, obstacle}, runtime}}, nullptr);
    std::string words(to_string(found.source.runtime));
    if (found.source.file) {
      words += " " + found.source.file->lexically_relative(folder.path()).string();
    }
    words += ":";
    for (const auto& [file, path] : found.layout.files) {
      words += " " + file;
    }
    return words;
  } catch (const engine::model_error& error) {
    return error.what();
  }
}

TEST_CASE("an ONNX graph brings its external data and nothing else") {
  file_set files{{"a.onnx", "./data/w"}, {"data/w", ""}, {"notes.txt", ""}};
  CHECK(choice(files) == "onnx a.onnx: a.onnx data/w");
  files["config.json"] = R"({"threshold": 0.5})";
  CHECK(choice(files) == "onnx a.onnx: a.onnx config.json data/w");
  files["b.onnx"] = "";
  CHECK_THAT(choice(files), Contains("several models: a.onnx, b.onnx"));
  CHECK(choice(files, {}, "b.onnx") == "onnx b.onnx: b.onnx config.json");
  CHECK_THAT(choice({{"a.onnx", "w"}}), Contains("lacks w, in which a.onnx"));
  CHECK_THAT(choice({{"a.onnx", "../w"}}), Contains("lacks ../w"));
}

TEST_CASE("an MLflow model is its whole folder, without what tools leave in it") {
  const file_set files{{"MLmodel", ""}, {"code/a.py", ""}, {"code/__pycache__/a.pyc", ""}};
  CHECK(choice(files) == "mlflow: MLmodel code/a.py");
  CHECK_THAT(choice({{"model/MLmodel", ""}, {"model/model.onnx", ""}}),
             Contains("in its subfolder model"));
}

TEST_CASE("an encoder takes its graph at full precision, and its weights only for an export") {
  file_set files{{"config.json", config_of("BertModel")},
                 {"model.safetensors", ""},
                 {"modules.json", R"([{"path": ""}, {"path": "1_Pooling"}, {"path": "../x"}])"},
                 {"1_Pooling/config.json", ""},
                 {"onnx/model_quantized.onnx", ""},
                 {"vocab.txt", ""}};
  CHECK(choice(files) ==
        "onnx: 1_Pooling/config.json config.json model.safetensors modules.json vocab.txt");
  files.insert({{"onnx/model.onnx", ""}, {"tokenizer.json", ""}});
  CHECK(choice(files) ==
        "onnx onnx/model.onnx: 1_Pooling/config.json config.json modules.json onnx/model.onnx "
        "tokenizer.json");
  CHECK_THAT(choice({{"config.json", config_of("ViTModel")}, {"model.safetensors", ""}}),
             Contains("[ViTModel]") && Contains("Export it"));
}

TEST_CASE("an LLM goes to vLLM only if our engine lacks it, or the endpoint says so") {
  file_set files{{"config.json", config_of("LlamaForCausalLM")},
                 {"model.safetensors", ""},
                 {"onnx/model.onnx", ""},
                 {"q4.gguf", ""},
                 {"tokenizer.model", ""}};
  CHECK(choice(files) == "troupe: config.json model.safetensors");
  CHECK(choice(files, runtime_kind::vllm) == "vllm: config.json model.safetensors tokenizer.model");
  CHECK(choice(files, runtime_kind::llama_cpp) == "llama.cpp q4.gguf: q4.gguf");
  CHECK_THAT(choice(files, runtime_kind::mlflow),
             Contains("has no MLmodel") && Contains("q4.gguf"));
  files["config.json"] = config_of("GemmaForConditionalGeneration");
  CHECK(choice(files) == "vllm: config.json model.safetensors tokenizer.model");
  CHECK(choice(files, runtime_kind::troupe) == "troupe: config.json model.safetensors");
}

TEST_CASE("of several GGUF files the usual quantization is taken, with all its parts") {
  file_set files{{"m-Q8_0.gguf", ""}, {"m-F16.gguf", ""}, {"mmproj-Q4_K_M.gguf", ""}};
  CHECK_THAT(choice(files), Contains("several models: m-F16.gguf, m-Q8_0.gguf;"));
  files["m.q4_k_m-00001-of-00002.gguf"] = "";
  CHECK_THAT(choice(files), Contains("lacks m.q4_k_m-00002-of-00002.gguf"));
  files["m.q4_k_m-00002-of-00002.gguf"] = "";
  CHECK(choice(files) ==
        "llama.cpp m.q4_k_m-00001-of-00002.gguf: m.q4_k_m-00001-of-00002.gguf "
        "m.q4_k_m-00002-of-00002.gguf");
  CHECK_THAT(choice(files, runtime_kind::onnx, "m-F16.gguf"), Contains("onnx cannot run"));
}

TEST_CASE("files that are no model are named, unless an engine of one's own takes them") {
  const file_set files{{"model.pkl", "pickle"}, {"net/1/model.plan", ""}};
  CHECK_THAT(choice(files), Contains("it holds model.pkl") && Contains("an MLflow model"));
  CHECK_THAT(choice(files, {}, "model.pkl"), Contains("cannot run the file model.pkl"));
  CHECK(choice(files, runtime_kind::triton) == "triton: model.pkl net/1/model.plan");
  CHECK(choice(files, runtime_kind::command, "model.pkl") == "command model.pkl: model.pkl");
}

TEST_CASE("the copy of an adapter holds a base that was a folder") {
  const file_set files{{"lora/adapter_config.json", R"({"base_model_name_or_path": "../base"})"},
                       {"lora/adapter_model.safetensors", ""},
                       {"base/config.json", "{}"},
                       {"base/model.safetensors", ""}};
  CHECK(choice(files, {}, "lora") ==
        "troupe: .base/config.json .base/model.safetensors adapter_config.json "
        "adapter_model.safetensors");
}

} // namespace
} // namespace troupe::transport

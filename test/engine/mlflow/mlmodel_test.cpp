#include "engine/mlflow/mlmodel.hpp"

#include <catch2/catch.hpp>

#include "engine/types/model_source.hpp"
#include "test/support/models.hpp"

namespace troupe::engine {
namespace {

using Catch::Contains;
using lines = std::vector<std::string>;

const shape_spec any_rows{std::nullopt};

class saved_model : public test::temporary_folder {
public:
  explicit saved_model(const std::string& mlmodel) { write("MLmodel", mlmodel); }

  [[nodiscard]] mlflow_model read() const { return read_mlmodel(path()); }
  [[nodiscard]] python_needs needs() const { return read_python_needs(path()); }
};

std::string loaded_by(const std::string& loader) {
  return "flavors:\n  python_function:\n    loader_module: " + loader + "\n";
}

std::string with_inputs(const std::string& fields) {
  return "signature:\n  inputs: '" + fields + "'\n";
}

std::string tensor_of(const std::string& type, const std::string& shape) {
  return R"([{"type": "tensor", "tensor-spec": {"dtype": ")" + type + R"(", "shape": )" + shape +
         "}}]";
}

const std::string sklearn = loaded_by("mlflow.sklearn");

TEST_CASE("columns keep their order, their types and whether they are required") {
  const mlflow_model model = saved_model(sklearn + R"(signature:
  inputs: '[{"type": "string", "name": "owner''s NaN \"K\u00f6ln\"", "required": true}, {"type":
    "long", "name": "rooms", "required": false}, {"type": "float", "name": "old", "optional": true},
    {"type": "array", "items": {"type": "string"}, "name": "tags"}]'
  outputs: '[{"type": "boolean"}]'
  params: '[{"name": "limit", "default": -Infinity, "shape": null, "type": "double"},
    {"name": "picks", "default": [NaN], "shape": [-1], "dtype": "float"}]'
)")
                                 .read();
  CHECK(model.signature.inputs ==
        data_spec{data_layout::columns,
                  {{"owner's NaN \"Köln\"", element_type::text, any_rows, true},
                   {"rooms", element_type::int64, any_rows, false},
                   {"old", element_type::float32, any_rows, false},
                   {"tags", element_type::json, any_rows, true}}});
  CHECK(model.signature.outputs ==
        data_spec{data_layout::columns, {{"", element_type::boolean, any_rows, true}}});
  CHECK(model.signature.params ==
        std::vector<field_spec>{{"limit", element_type::float64, std::nullopt, false},
                                {"picks", element_type::float32, any_rows, false}});
}

TEST_CASE("tensors are typed by NumPy's names") {
  const auto [name, type] = GENERATE(table<std::string, element_type>({
      {"uint8", element_type::uint8},
      {"bool", element_type::boolean},
      {"str160", element_type::text},
      {"object", element_type::json},
      {"datetime64[ns]", element_type::datetime},
  }));
  CHECK(saved_model(sklearn + with_inputs(tensor_of(name, "[-1, 3]"))).read().signature.inputs ==
        data_spec{data_layout::arrays, {{"", type, shape_spec{std::nullopt, 3}, true}}});
}

TEST_CASE("a signature from a type hint takes any list") {
  const saved_model model(sklearn + with_inputs(R"([{"type": "string"}])") +
                          "is_signature_from_type_hint: true\n");
  CHECK(model.read().signature.inputs ==
        data_spec{data_layout::list, {{"", element_type::json, any_rows, true}}});
}

TEST_CASE("rows are independent only where the flavor and the signature say so") {
  const std::string torch = loaded_by("mlflow.pytorch");
  const auto [mlmodel, is_independent] = GENERATE_COPY(table<std::string, bool>({
      {sklearn, true},
      {sklearn + "    predict_fn: score\n", false},
      {loaded_by("mlflow.pyfunc.model") + "  sklearn: {}\n", false},
      {loaded_by("mlflow.prophet"), false},
      {torch, false},
      {torch + with_inputs(tensor_of("float32", "[-1, 3]")), true},
      {torch + with_inputs(tensor_of("float32", "[8, -1]")), false},
  }));
  CAPTURE(mlmodel);
  CHECK(saved_model(mlmodel).read().has_independent_rows == is_independent);
}

TEST_CASE("the ONNX flavor names its file") {
  const saved_model model("flavors:\n  onnx:\n    data: model.onnx\n  crate: {}\n");
  CHECK_THROWS_WITH(model.read(), Contains("flavors.onnx.data is \"model.onnx\", but there is no"));
  model.write("model.onnx", "");
  CHECK(model.read().onnx_file == model.path() / "model.onnx");
  CHECK(model.read().flavors == lines{"onnx", "crate"});
  CHECK_FALSE(model.read().is_pyfunc);
}

TEST_CASE("an example becomes the body of a request, however it was saved") {
  const auto [info, saved, body] = GENERATE(table<std::string, std::string, std::string>({
      {"serving_input_path: example.json", R"({"inputs": 1})", R"({"inputs": 1})"},
      {"serving_input_path: lost.json", "", ""},
      {"artifact_path: example.json, type: dataframe, pandas_orient: split", R"({"data": [[1]]})",
       R"({"dataframe_split": {"data": [[1]]}})"},
      {"artifact_path: example.json, type: ndarray, format: tf-serving", R"({"inputs": [1]})",
       R"({"inputs": [1]})"},
      {"artifact_path: example.json, type: json_object", R"(["a"])", R"({"inputs": ["a"]})"},
      {"artifact_path: example.json, type: sparse_matrix_csr", R"({"indptr": []})", ""},
  }));
  const saved_model model(sklearn + "saved_input_example_info: {" + info + "}\n");
  model.write("example.json", saved);
  CHECK(model.read().example == body);
}

TEST_CASE("a corrupt MLmodel is refused with its name and the cause") {
  const auto [mlmodel, cause] = GENERATE(table<std::string, std::string>({
      {"", "holds no YAML mapping"},
      {"version https://git-lfs.github.com/spec/v1\n", "holds no YAML mapping"},
      {"run: 1\nflavors: [a, }", "line 2 is not YAML"},
      {"flavors: " + std::string(5000, '['), "is not YAML"},
      {"run: 1\n", "flavors lists none"},
      {"flavors: [sklearn]\n", "flavors must be a mapping"},
      {"flavors: {onnx: {data: ../other.onnx}}", "must be a path within the model's folder"},
      {sklearn + "signature: {inputs: [1]}", "signature.inputs must be text"},
      {sklearn + with_inputs(R"([{"type": "lo)"), "signature.inputs is not a JSON list"},
      {sklearn + with_inputs(R"({"type": "long"})"), "signature.inputs is not a JSON list"},
      {sklearn + with_inputs("[7]"), "signature.inputs is not a JSON list"},
      {sklearn + with_inputs(tensor_of("complex64", "[-1]")), "has the type \"complex64\""},
      {sklearn + with_inputs(R"([{"type": "long", "name": "a"}, {"type": "any", "name": "a"}])"),
       "names \"a\" twice"},
      {sklearn + "is_signature_from_type_hint: perhaps\n", "must be true or false"},
  }));
  CHECK_THROWS_AS(saved_model(mlmodel).read(), model_error);
  CHECK_THROWS_WITH(saved_model(mlmodel).read(), Contains("/MLmodel: ") && Contains(cause));
}

TEST_CASE("requirements come from python_env.yaml, else conda.yaml, else requirements.txt") {
  const saved_model model(sklearn + "    python_version: 3.8.2\n");
  CHECK_THROWS_WITH(model.needs(), Contains("it lists no requirements"));

  model.write("requirements.txt", "numpy");
  CHECK(model.needs() == python_needs{"3.8.2", {"-r requirements.txt"}, model.path(), {}});

  model.write("conda.yaml",
              "dependencies:\n- python=3.9.7=h12debd9_1\n- pip<=23\n- setuptools=65\n"
              "- python-dateutil\n- pip:\n  - mlflow==2.9.2\n");
  CHECK(model.needs() == python_needs{"3.9.7", {"mlflow==2.9.2"}, model.path(), {"setuptools"}});

  model.write("python_env.yaml",
              "python: 3.10\nbuild_dependencies: [pip==23, setuptools==65, wheel]"
              "\ndependencies: [-r requirements.txt, extra]\n");
  CHECK(model.needs() ==
        python_needs{"3.10", {"-r requirements.txt", "extra"}, model.path(), {"setuptools==65"}});

  model.write("python_env.yaml", "python: ./python\n");
  CHECK_THROWS_WITH(model.needs(), Contains("python names Python \"./python\", but must name"));
}

TEST_CASE("a model of MLflow 1 names only conda's file") {
  const saved_model model(sklearn + "    env: env.yml\n");
  model.write("env.yml", "dependencies: ['python>=3.8', {pip: [mlflow]}]");
  CHECK(model.needs() == python_needs{"3.8", {"mlflow"}, model.path(), {}});
}

} // namespace
} // namespace troupe::engine

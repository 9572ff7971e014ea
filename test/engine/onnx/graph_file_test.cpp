#include "engine/onnx/graph_file.hpp"

#include <random>
#include <string>

#include <catch2/catch.hpp>
#include <protozero/pbf_writer.hpp>

#include "engine/types/model_source.hpp"
#include "test/support/models.hpp"

namespace troupe::engine {
namespace {

using Catch::Contains;

std::string nested(std::uint32_t field, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_string(field, content);
  return bytes;
}

std::string varint(std::uint32_t field, std::int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(field, value);
  return bytes;
}

/// A size of 0 is written as a named dimension.
std::string tensor_info(const std::string& name, int element,
                        const std::vector<std::int64_t>& sizes) {
  std::string shape;
  for (const std::int64_t size : sizes) {
    shape += nested(1, size == 0 ? nested(2, "batch") : varint(1, size));
  }
  return nested(1, name) + nested(2, nested(1, varint(1, element) + nested(2, shape)));
}

std::string weights_in(const std::string& name, const std::string& location) {
  return nested(8, name) + nested(13, nested(1, "location") + nested(2, location));
}

std::string model_with(const std::string& more) {
  const std::string encoder =
      nested(1, "code") + nested(2, "y") + nested(5, nested(1, "cats_strings") + nested(9, "007"));
  return varint(1, 10) +
         nested(7, nested(1, encoder) + nested(5, weights_in("w", "./weights.bin")) +
                       nested(11, tensor_info("w", 1, {4})) +
                       nested(11, tensor_info("x", 16, {0, -1, 4})) +
                       nested(11, tensor_info("code", 8, {})) +
                       nested(12, nested(1, "y") + nested(2, nested(4, ""))) + more);
}

std::string branch_with(const std::string& graph) {
  return nested(1, nested(5, nested(6, graph)));
}

class graph_folder {
public:
  onnx_graph read(const std::string& bytes) const {
    folder_.write("model.onnx", bytes);
    return read_onnx_graph(folder_.path() / "model.onnx");
  }

private:
  test::temporary_folder folder_;
};

TEST_CASE_METHOD(graph_folder, "a graph's inputs, outputs, data and categories are read") {
  const onnx_graph graph = read(model_with(branch_with(nested(5, weights_in("v", "more/v.bin")))));
  const std::vector<field_spec> inputs{
      {"x", element_type::float32, shape_spec{std::nullopt, std::nullopt, 4}},
      {"code", element_type::text, shape_spec{}}};
  CHECK(graph.inputs == inputs);
  CHECK(graph.takes_bfloat16 == std::vector{true, false});
  CHECK(graph.outputs == std::vector<field_spec>{{"y", element_type::json, shape_spec(1)}});
  CHECK(graph.data_files == std::vector<std::filesystem::path>{"more/v.bin", "weights.bin"});
  REQUIRE(graph.categories.size() == 1);
  CHECK(graph.categories[0].inputs == std::vector<std::size_t>{1});
  CHECK(graph.categories[0].texts == std::vector<std::string>{"007"});
}

TEST_CASE_METHOD(graph_folder, "what cannot be served is refused by name") {
  const auto with_input = [](const std::string& info) { return model_with(nested(11, info)); };
  CHECK_THROWS_WITH(read(with_input(tensor_info("wave", 14, {0}))),
                    Contains("`wave` has ONNX element type 14"));
  CHECK_THROWS_WITH(read(with_input(nested(1, "bag") + nested(2, nested(5, "")))),
                    Contains("`bag` is not a tensor"));
  CHECK_THROWS_WITH(read(with_input(tensor_info("x", 1, {0}))), Contains("two inputs named `x`"));
  CHECK_THROWS_WITH(read(with_input(tensor_info("\xff", 1, {0}))), Contains("not text"));
  CHECK_THROWS_WITH(read("{\"not\": \"onnx\"}"), Contains("not an ONNX model"));
}

TEST_CASE_METHOD(graph_folder, "external data stays within the model's folder") {
  const std::string location = GENERATE("../other.bin", "a/../../other.bin", "/other.bin", "");
  CHECK_THROWS_WITH(read(model_with(nested(5, weights_in("v", location)))),
                    Contains("not within its folder"));
}

TEST_CASE_METHOD(graph_folder, "graphs nested without end are refused") {
  std::string graph;
  for (int depth = 0; depth < 1000; ++depth) {
    graph = branch_with(graph);
  }
  CHECK_THROWS_WITH(read(model_with(graph)), Contains("nest more than 32 deep"));
}

TEST_CASE_METHOD(graph_folder, "a file cut short anywhere is refused") {
  const std::string whole = model_with("");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(read(whole.substr(0, size)), model_error);
  }
}

TEST_CASE_METHOD(graph_folder, "a damaged file is refused, or read as a whole graph") {
  const std::string whole = model_with(branch_with(nested(5, weights_in("v", "v.bin"))));
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = whole;
    for (int change = 0; change <= round % 3; ++change) {
      damaged[random() % damaged.size()] = static_cast<char>(random());
    }
    try {
      const onnx_graph graph = read(damaged);
      REQUIRE(graph.takes_bfloat16.size() == graph.inputs.size());
      REQUIRE_FALSE(graph.outputs.empty());
    } catch (const model_error&) {
      ++refusals;
    }
  }
  CHECK(refusals > 1000);
}

} // namespace
} // namespace troupe::engine

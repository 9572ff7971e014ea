#include "test/transport/protocols/fixtures.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/open_inference/metadata.hpp"

namespace troupe::transport {
namespace {

using namespace std::string_literals;
namespace protocol = open_inference;

const engine::signature two_floats = arrays({array("x", type::float32, {any_size, 2})});

/// The request that a list of inputs makes, or `400 MESSAGE`.
std::string inferred(const std::string& inputs, const engine::signature& model,
                     const std::string& binary = "") {
  const std::string header = R"({"inputs":[)" + inputs + "]}";
  const std::string length = std::to_string(header.size());
  try {
    return describe(protocol::decode_inference(header + binary, length, model).request);
  } catch (const engine::request_error& error) {
    return "400 "s + error.what();
  }
}

std::string json_input(const std::string& name, const std::string& datatype,
                       const std::string& shape, const std::string& data) {
  return R"({"name":")" + name + R"(","datatype":")" + datatype + R"(","shape":)" + shape +
         R"(,"data":)" + data + "}";
}

std::string binary_input(const std::string& name, const std::string& datatype,
                         const std::string& shape, std::uint64_t size) {
  return R"({"name":")" + name + R"(","datatype":")" + datatype + R"(","shape":)" + shape +
         R"(,"parameters":{"binary_data_size":)" + std::to_string(size) + "}}";
}

TEST_CASE("an input is flat, nested or binary, and of any type that converts") {
  const std::string expected = "arrays x:float32=[[1.0, -2.0]]";
  CHECK(inferred(json_input("x", "FP32", "[1,2]", "[1,-2]"), two_floats) == expected);
  CHECK(inferred(json_input("x", "INT64", "[1,2]", "[[1,-2]]"), two_floats) == expected);
  CHECK(inferred(binary_input("x", "FP32", "[1,2]", 8), two_floats,
                 numbers("", type::float32, {}, {1.0F, -2.0F}).numbers) == expected);
  CHECK(inferred(binary_input("x", "FP64", "[1,2]", 16), two_floats,
                 numbers("", type::float64, {}, {1.0, -2.0}).numbers) == expected);
  CHECK(inferred(binary_input("x", "FP16", "[1,2]", 4), two_floats, "\x00\x3C\x00\xC0"s) ==
        expected);
  CHECK_THAT(inferred(binary_input("n", "FP64", "[1]", 8), arrays({column("n", type::int64)}),
                      numbers("", type::float64, {}, {1.5}).numbers),
             Contains(R"(Input "n", element 0: 1.5 is not a whole number)"));
}

TEST_CASE("binary inputs follow each other in the order sent") {
  const std::string inputs = binary_input("b", "BYTES", "[2]", 10) + "," +
                             json_input("c", "BOOL", "[2]", "[true,false]") + "," +
                             binary_input("a", "UINT8", "[2]", 2);
  const std::string binary = "\2\0\0\0hi\0\0\0\0\7\xFF"s;
  const std::vector fields{column("a", type::uint8), column("b", type::text),
                           column("c", type::boolean)};
  const std::string tensors = R"( a:uint8=[7, 255] b:text=["hi", ""] c:boolean=[true, false])";
  CHECK(inferred(inputs, arrays(fields), binary) == "arrays" + tensors);
  CHECK(inferred(inputs, columns(fields), binary) == "columns" + tensors);
  CHECK(inferred(inputs, {}, binary) ==
        R"(arrays b:text=["hi", ""] c:boolean=[true, false] a:uint8=[7, 255])");
  CHECK_THAT(inferred(binary_input("b", "BYTES", "[1]", 5), arrays({fields[1]}), "\1\0\0\0\xFF"s),
             Contains("is not UTF-8 text"));
}

TEST_CASE("models without names or without a signature take any name") {
  const std::string input = json_input("data", "FP32", "[1,2]", "[1,2]");
  CHECK(inferred(input, {}) == "arrays :float32=[[1.0, 2.0]]");
  CHECK(inferred(input, arrays({array("", type::int8, {any_size, 2})})) == "arrays :int8=[[1, 2]]");
  CHECK(inferred(input, columns({column("a", type::int8), column("b", type::float64)})) ==
        "columns a:int8=[1] b:float64=[2.0]");
  CHECK(inferred(json_input("input_1", "INT8", "[1]", "[1]") + "," +
                     json_input("input_0", "INT8", "[1,1]", "[0]"),
                 columns({column("", type::int8), column("", type::int8)})) ==
        "columns :int8=[0] :int8=[1]");
}

TEST_CASE("sizes that a request claims are checked before they are used") {
  const auto [input, binary, message] = GENERATE(table<std::string, std::string, std::string>({
      {json_input("x", "FP32", "[2,2]", "[1,2,3]"), "", "has 3 elements, but the shape [2, 2]"},
      {json_input("x", "FP32", "[2,2]", "[[1,2,3],[4]]"), "", "flat or nested as the shape"},
      {json_input("x", "FP32", "[1,3]", "[1,2,3]"), "", "the model takes [-1, 2]"},
      {json_input("x", "FP32", "[-1,2]", "[1,2]"), "", "sizes from 0 up"},
      {json_input("x", "FP32", "[0,2]", "[]"), "", "no rows"},
      {json_input("x", "FP32", "[4294967296,4294967296]", "[]"), "", "over the limit"},
      {json_input("x", "FP32", "[1000000000000,0]", "[]"), "", "over the limit"},
      {json_input("x", "float", "[1,2]", "[1,2]"), "", R"("datatype" is "float")"},
      {json_input("y", "FP32", "[1,2]", "[1,2]"), "", R"(no input "y"; it has "x")"},
      {json_input("x", "FP32", "[1,2]", "[1,2]"), "abc", "3 bytes that no input's"},
      {binary_input("x", "FP32", "[1,2]", ~0ULL), "abcd", "has 4 bytes left"},
      {binary_input("x", "FP32", "[1,2]", 4), "abcd", "FP32 of the shape [1, 2] takes 8 bytes"},
      {binary_input("x", "BOOL", "[1,2]", 2), "\1\2", "must be 0 or 1"},
      {binary_input("x", "BYTES", "[1,2]", 4), "\xFF\xFF\xFF\xFF", "its length is 4294967295"},
      {binary_input("x", "BYTES", "[8000000,2]", 4), "\0\0\0\0"s, "but its bytes hold 1"},
      {R"({"name":"x","datatype":"FP32","shape":[1,2]})", "", R"(either "data" or)"},
      {R"({"name":"x","parameters":{"shared_memory_region":"r"}})", "", "is not supported"},
      {R"({"name":"x"},{"name":"x"})", "", R"("inputs" has "x" twice)"},
      {"", "", R"(a list of "inputs")"},
  }));
  CHECK_THAT(inferred(input, two_floats, binary), Catch::StartsWith("400") && Contains(message));
  for (const char* length : {"3", "-1", "0", "two", "99999999999999999999999"}) {
    CHECK_THROWS_WITH(protocol::decode_inference("{}", length, {}), Contains("from 1 to 2 bytes"));
  }
}

TEST_CASE("a reply has the outputs asked for, each in its own form") {
  const engine::prediction answer{
      .outputs = {numbers("score", type::float32, {1, 1}, {0.5F}), strings("", type::text, {"é"})}};
  const auto reply = [&](const std::string& fields) {
    const std::string body =
        "{" + fields + R"("inputs":[)" + json_input("x", "FP32", "[1,2]", "[1,2]") + "]}";
    return protocol::encode_inference(
        answer, protocol::decode_inference(body, std::nullopt, two_floats).reply, "m");
  };
  const std::string score = R"({"name":"score","datatype":"FP32","shape":[1, 1],"data":[0.5]})";
  const std::string label = R"({"name":"output_1","datatype":"BYTES","shape":[1],)";
  CHECK(reply(R"("id":"7",)").body ==
        R"({"model_name":"m","id":"7","outputs":[)" + score + "," + label + R"("data":["é"]}]})");

  const http::response mixed =
      reply(R"("parameters":{"binary_data_output":true},"outputs":[{"name":"output_1"},)"
            R"({"name":"score","parameters":{"binary_data":false}}],)");
  const std::string header = R"({"model_name":"m","outputs":[)" + label +
                             R"("parameters":{"binary_data_size":6}},)" + score + "]}";
  CHECK(mixed.body == header + "\2\0\0\0é"s);
  CHECK(mixed.headers.at(1).value == std::to_string(header.size()));
  CHECK_THROWS_WITH(reply(R"("outputs":[{"name":"z"}],)"),
                    R"(The model has no output "z"; it has "score", "output_1".)");
}

TEST_CASE("a reply never shows a gap as a number, or bytes as other text") {
  const auto reply = [](engine::tensor output, std::vector<std::uint64_t> gaps, bool is_binary) {
    output.gaps = std::move(gaps);
    return protocol::encode_inference({.outputs = {output}}, {.is_binary = is_binary}, "m").body;
  };
  const engine::tensor count = numbers("n", type::int32, {2}, {0, 1});
  CHECK_THAT(reply(count, {0}, false), Contains("[null,1]"));
  CHECK_THROWS_WITH(reply(count, {0}, true), Contains("missing values"));
  CHECK_THAT(reply(numbers("f", type::float32, {2}, {0.0F, 0.0F}), {1}, true),
             Catch::EndsWith("\0\0\0\0\0\0\xC0\x7F"s));
  CHECK_THROWS_WITH(reply(strings("b", type::bytes, {"\xFF"}), {}, false), Contains("binary_data"));
}

TEST_CASE("metadata follows the signature") {
  engine::signature model = two_floats;
  model.outputs = columns({column("", type::datetime, false)}).inputs;
  CHECK(
      protocol::model_metadata("m", "onnx", model).body ==
      R"({"name":"m","platform":"onnx","inputs":[{"name":"x","datatype":"FP32","shape":[-1, 2]}],)"
      R"("outputs":[{"name":"output_0","datatype":"BYTES","shape":[-1],"optional":true}]})");
}

} // namespace
} // namespace troupe::transport

#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/signatures.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/http/message.hpp"
#include "transport/mlflow/scoring_request.hpp"
#include "transport/open_inference/inference.hpp"

namespace troupe::fuzz {
namespace {

/// After the signature comes the protocol: MLflow's, Open Inference, or that with binary tensors.
bool feed_scoring(std::string_view bytes) {
  const engine::signature& model = signatures().at(take_choice(bytes, signatures().size()));
  const std::size_t protocol = take_choice(bytes, 3);
  const std::string body(bytes);
  const std::string json_length = std::to_string(body.find('\n'));
  return allowing<engine::request_error, transport::http::protocol_error>([&] {
    if (protocol == 0) {
      hand_to_worker(transport::mlflow::decode_scoring(body, "application/json", model).request);
    } else {
      const auto length =
          protocol == 2 ? std::optional<std::string_view>(json_length) : std::nullopt;
      hand_to_worker(transport::open_inference::decode_inference(body, length, model).request);
    }
  });
}

std::vector<std::string> scoring_seeds() {
  using namespace std::string_literals;
  return {
      "\0\0"s + R"({"instances": [{"a": [1, 2.5], "b": "x"}, {"a": [NaN, -1e9], "b": null}]})",
      "\1\0"s + R"({"dataframe_split": {"columns": ["a", "b", "d"], "index": [0],
        "data": [[1, "x", "2024-01-05"]]}, "params": {"p": 1}})",
      "\1\0"s +
          R"({"dataframe_records": [{"a": 1, "b": "x", "c": null, "d": "2024-01-05 01:02"}]})",
      "\2\0"s + R"({"inputs": {"a": [[1, 2]], "b": ["aGk="]}})",
      "\2\1"s + R"({"id": "i", "inputs": [{"name": "a", "datatype": "FP16", "shape": [1, 2],
        "data": [1, 2]}, {"name": "b", "datatype": "BYTES", "shape": [1], "data": ["x"]}]})",
      "\2\2"s + R"({"inputs": [{"name": "a", "datatype": "FP16", "shape": [1, 2], "parameters": )" +
          R"({"binary_data_size": 4}}, {"name": "b", "datatype": "BYTES", "shape": [1], )" +
          R"("parameters": {"binary_data_size": 5}}]})" + "\nabc\1\0\0\0x"s,
  };
}

} // namespace

constinit const target scoring{"scoring", feed_scoring, scoring_seeds};

} // namespace troupe::fuzz

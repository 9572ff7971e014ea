#include <numeric>

#include "engine/model/files/safetensors.hpp"
#include "engine/onnx/graph_file.hpp"
#include "engine/types/invariant.hpp"
#include "engine/types/model_source.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/outside/gguf_shape.hpp"

namespace troupe::fuzz {
namespace {

/// The other two files of weights whose headers we read get the same bytes.
bool feed_safetensors(std::string_view bytes) {
  const std::filesystem::path file = as_file("model.safetensors", bytes);
  const bool is_safetensors = allowing<engine::model_error>([&] {
    for (const auto& [name, tensor] :
         engine::open_safetensors(file.parent_path(), "model").tensors) {
      // A sanitizer does not watch mapped files, so the bounds are checked here.
      const std::string_view whole = tensor.file->bytes();
      invariant(tensor.bytes.empty() ||
                    (tensor.bytes.begin() >= whole.begin() && tensor.bytes.end() <= whole.end()),
                "a tensor lies within its file");
      invariant(!tensor.type || std::reduce(tensor.shape.begin(), tensor.shape.end(),
                                            stored_bytes(*tensor.type),
                                            std::multiplies{}) == tensor.bytes.size(),
                "a tensor has the bytes that its shape takes");
    }
  });
  const bool is_gguf =
      allowing<engine::model_error>([&] { transport::outside::read_gguf_shape(file); });
  const bool is_onnx = allowing<engine::model_error>([&] { engine::read_onnx_graph(file); });
  return is_safetensors || is_gguf || is_onnx;
}

std::string with_length(const std::string& text) {
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

std::vector<std::string> safetensors_seeds() {
  using namespace std::string_literals;
  return {
      with_length(R"({"__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [0, 8]},
        "b": {"dtype": "I64", "shape": [], "data_offsets": [8, 16]}})") +
          "0123456789abcdef",
      "GGUF\3\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"s + with_length("general.architecture") +
          "\10\0\0\0"s + with_length("m") + with_length("m.block_count") + "\4\0\0\0\2\0\0\0"s,
      // A graph whose one input, x, is of floats in the shape [n], as is its output, y.
      "\x08\x0a\x3a\x24\x5a\x10\x0a\x01x\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n"
      "\x62\x10\x0a\x01y\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n",
  };
}

} // namespace

constinit const target safetensors{"safetensors", feed_safetensors, safetensors_seeds};

} // namespace troupe::fuzz

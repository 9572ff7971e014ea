#include "transport/text_tasks/embeddings.hpp"

#include <fmt/compile.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <utility>

#include "engine/types/invariant.hpp"
#include "engine/types/request_error.hpp"
#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/unbuilt_fields.hpp"
#include "transport/tensors/base64.hpp"

namespace troupe::transport::text_tasks {
namespace {

/// OpenAI's limit.
constexpr std::size_t max_inputs = 2048;
constexpr std::int64_t max_count = std::numeric_limits<std::int32_t>::max();

std::vector<std::int32_t> some_ids(const json::field& row) {
  std::vector<std::int32_t> ids = row.ids();
  if (ids.empty()) {
    row.reject("an array of at least one token id");
  }
  return ids;
}

void read_input(const json::field& input, embedding_request& request) {
  if (input.type() == json::kind::string) {
    request.texts.emplace_back(input.text());
    return;
  }
  const std::optional<json::field> first =
      input.type() == json::kind::array ? input.first_item() : std::nullopt;
  if (!first) {
    input.reject("a string, or an array of strings, of token ids or of arrays of token ids");
  }
  if (first->type() == json::kind::number) {
    request.token_ids.push_back(input.ids());
    return;
  }
  for (const json::field& row : input.items(max_inputs)) {
    if (first->type() == json::kind::array) {
      request.token_ids.push_back(some_ids(row));
    } else {
      request.texts.emplace_back(row.text());
    }
  }
}

double length_of(std::span<const float> vector) {
  double squares = 0;
  for (const double number : vector) {
    squares += number * number;
  }
  return std::sqrt(squares);
}

void shorten(std::vector<float>& vector, std::size_t dimensions) {
  const bool was_unit = std::abs(length_of(vector) - 1) < 1e-3;
  vector.resize(dimensions);
  if (const double length = length_of(vector); was_unit && length > 0) {
    for (float& number : vector) {
      number = static_cast<float>(number / length);
    }
  }
}

void append_vector(std::string& out, std::span<const float> vector, bool is_base64) {
  if (is_base64) {
    out += '"';
    tensors::append_base64(out,
                           {reinterpret_cast<const char*>(vector.data()), vector.size_bytes()});
    out += '"';
    return;
  }
  out += '[';
  std::array<char, 32> digits{};
  for (const double number : vector) {
    json::append_separator(out);
    // Widened, so that a client which reads doubles gets just what base64 would give it.
    out.append(digits.data(), std::isfinite(number)
                                  ? fmt::format_to(digits.data(), FMT_COMPILE("{}"), number)
                                  : fmt::format_to(digits.data(), "null"));
  }
  out += ']';
}

} // namespace

embedding_request decode_embeddings(std::string body) {
  const json::document document(std::move(body));
  const json::field root = document.root();
  embedding_request request;
  if (const auto model = root.find("model")) {
    request.model = model->text();
  }
  read_input(root.require("input"), request);
  // Other servers obey these, so ignoring them would give another vector than the one asked for.
  for (const char* name : {"add_special_tokens", "normalize"}) {
    if (const auto wish = root.find(name); wish && !wish->boolean()) {
      openai::refuse_unbuilt(*wish, "the model's own files decide that, so leave it out");
    }
  }
  if (const auto prompt = root.find("prompt_name")) {
    openai::refuse_unbuilt(*prompt, "put the prompt's text before each input");
  }
  if (const auto format = root.find("encoding_format")) {
    request.format.is_base64 = format->text() == "base64";
    if (!request.format.is_base64 && format->text() != "float") {
      format->reject(R"("float" or "base64")");
    }
  }
  if (const auto dimensions = root.find("dimensions")) {
    request.format.dimensions = dimensions->integer(1, max_count);
  }
  if (const auto truncate = root.find("truncate_prompt_tokens")) {
    const std::int64_t tokens = truncate->integer(-1, max_count);
    if (tokens == 0) {
      truncate->reject("a number of tokens, or -1 for the model's limit");
    }
    request.may_cut = true;
    if (tokens > 0) {
      request.max_tokens = tokens;
    }
  }
  return request;
}

http::response encode_embeddings(const engine::tensor& vectors, const embedding_format& format,
                                 std::string_view model, std::uint64_t prompt_tokens) {
  invariant(vectors.type == engine::element_type::float32 && vectors.shape.size() == 2,
            "embeddings are a matrix of float32");
  const std::size_t width = vectors.shape[1];
  const std::size_t dimensions = format.dimensions.value_or(width);
  if (dimensions > width) {
    throw engine::request_error(
        engine::request_fault::invalid, "dimensions",
        fmt::format("'dimensions' is {}, but the model's embeddings have {}; ask for no more.",
                    dimensions, width));
  }
  std::string body = R"({"object":"list","data":[)";
  std::vector<float> vector;
  for (std::size_t row = 0; row < vectors.shape[0]; ++row) {
    vector.resize(width);
    std::memcpy(vector.data(), &vectors.numbers[row * width * sizeof(float)],
                width * sizeof(float));
    if (dimensions < width) {
      shorten(vector, dimensions);
    }
    json::append_separator(body);
    body += fmt::format(R"({{"object":"embedding","index":{},"embedding":)", row);
    append_vector(body, vector, format.is_base64);
    body += '}';
  }
  body += fmt::format(R"(],"model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}}}}})",
                      json::quote(model), prompt_tokens);
  return http::json_response(std::move(body));
}

} // namespace troupe::transport::text_tasks

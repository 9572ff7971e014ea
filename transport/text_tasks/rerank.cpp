#include "transport/text_tasks/rerank.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "engine/types/elements.hpp"
#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::text_tasks {
namespace {

/// Cohere's limit.
constexpr std::size_t max_documents = 10'000;
constexpr std::size_t max_rank_fields = 64;

std::optional<std::uint32_t> positive_count(const json::field& root, std::string_view name) {
  const std::optional<json::field> count = root.find(name);
  if (!count) {
    return std::nullopt;
  }
  return count->integer(1, std::numeric_limits<std::int32_t>::max());
}

std::vector<std::string_view> read_rank_fields(const json::field& root) {
  std::vector<std::string_view> names;
  if (const std::optional<json::field> given = root.find("rank_fields")) {
    for (const json::field& name : given->items(max_rank_fields)) {
      if (std::ranges::count(names, name.text()) == 0) {
        names.push_back(name.text());
      }
    }
  }
  if (names.empty()) {
    names.emplace_back("text");
  }
  return names;
}

/// Several fields become lines of `name: text`.
std::string ranked_text(const json::field& document, std::span<const std::string_view> fields) {
  if (document.type() == json::kind::string) {
    return std::string(document.text());
  }
  if (document.type() != json::kind::object) {
    document.reject(R"(a string, or an object with "text")");
  }
  if (fields.size() == 1) {
    return std::string(document.require(fields[0]).text());
  }
  std::string text;
  for (const std::string_view name : fields) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "\n", name, document.require(name).text());
  }
  return text;
}

} // namespace

rerank_request decode_rerank(std::string body) {
  const json::document document(std::move(body));
  const json::field root = document.root();
  rerank_request request{.query = std::string(root.require("query").text()),
                         .top_n = positive_count(root, "top_n"),
                         .max_tokens_per_doc = positive_count(root, "max_tokens_per_doc")};
  if (const auto model = root.find("model")) {
    request.model = model->text();
  }
  if (positive_count(root, "max_chunks_per_doc") > 1) {
    openai::refuse_unbuilt(root.require("max_chunks_per_doc"),
                           "leave it out, and split long documents yourself");
  }
  const std::optional<json::field> returns = root.find("return_documents");
  const bool returns_documents = returns && returns->boolean();
  const std::vector<std::string_view> fields = read_rank_fields(root);
  const json::field documents = root.require("documents");
  for (const json::field& each : documents.items(max_documents)) {
    request.documents.push_back(ranked_text(each, fields));
    if (returns_documents) {
      request.returned_documents.push_back(each.type() == json::kind::object
                                               ? each.dump()
                                               : fmt::format(R"({{"text":{}}})", each.dump()));
    }
  }
  if (request.documents.empty()) {
    documents.reject("an array of at least one document");
  }
  return request;
}

http::response encode_rerank(const engine::tensor& scores, const rerank_request& request,
                             std::string_view id, std::string_view model, std::uint64_t tokens,
                             std::span<const std::size_t> cut_documents) {
  std::vector<std::size_t> order(scores.numbers.size() / sizeof(float));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) {
    const auto score = engine::number_at<float>(scores, index);
    return std::isnan(score) ? -INFINITY : score;
  });
  order.resize(std::min<std::size_t>(order.size(), request.top_n.value_or(order.size())));

  std::string body =
      fmt::format(R"({{"id":{},"model":{},"results":[)", json::quote(id), json::quote(model));
  for (const std::size_t index : order) {
    const auto score = engine::number_at<float>(scores, index);
    json::append_separator(body);
    body += fmt::format(R"({{"index":{},"relevance_score":{})", index,
                        std::isfinite(score) ? fmt::to_string(score) : "null");
    if (index < request.returned_documents.size()) {
      body += R"(,"document":)" + request.returned_documents[index];
    }
    body += '}';
  }
  body += fmt::format(
      R"(],"usage":{{"total_tokens":{0}}},"meta":{{"tokens":{{"input_tokens":{0}}})", tokens);
  if (!cut_documents.empty()) {
    body += fmt::format(R"(,"warnings":["These documents were cut to fit: {}."])",
                        fmt::join(cut_documents, ", "));
  }
  return http::json_response(std::move(body) + "}}");
}

std::string rerank_error_body(http::status code, std::string_view message) {
  std::string body = openai::error_response(code, "", message).body;
  return body.insert(1, fmt::format(R"("message":{},)", json::quote(message)));
}

} // namespace troupe::transport::text_tasks

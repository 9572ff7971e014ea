#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/encoder/encoder_task.hpp"
#include "engine/types/ids.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// Whether the folder of an ONNX model is a Hugging Face one with a tokenizer, so that it takes
/// text and not tensors.
bool is_encoder(const std::filesystem::path& folder);

/// What becomes of a row with more tokens than fit.
struct length_policy {
  /// It loses its end, as in sentence-transformers. Otherwise its request is refused.
  bool may_cut = false;
  /// The client's own limit on a row, special tokens included. The model's holds too.
  std::optional<std::uint32_t> max_tokens;
  /// Each document of a rerank is first cut to this many tokens.
  std::optional<std::uint32_t> max_document_tokens;
};

struct encoded_rows {
  /// Its `row_tokens` add up to the request's usage.
  prediction_request request;
  /// The positions of the rows that were cut to fit, rising.
  std::vector<std::size_t> cut_rows;
};

/// All that an ingress needs of an embedder, reranker or classifier. Immutable: copies share their
/// tables, and any thread may use one.
///
/// The calls that encode throw `request_error`, which names a row as `FIELD[POSITION]`. They also
/// refuse a model whose task is another.
class encoder_model {
public:
  /// Throws `model_error`. `max_context` lowers or raises the length that the model's files give.
  explicit encoder_model(const model_source& source,
                         std::optional<std::uint32_t> max_context = std::nullopt);

  [[nodiscard]] encoder_task task() const;
  /// In the order of `scores`. Empty for an embedder.
  [[nodiscard]] const std::vector<std::string>& labels() const;
  /// Of one row, special tokens included.
  [[nodiscard]] std::uint32_t max_tokens() const;
  /// The text columns `text` and, but for an embedder, `text_pair`; and the task's outputs.
  [[nodiscard]] const engine::signature& signature() const;

  [[nodiscard]] encoded_rows embed(std::span<const std::string> texts, const length_policy& lengths,
                                   std::string_view field = "input") const;
  /// The ids are taken as they are, so they include any special tokens.
  [[nodiscard]] encoded_rows embed(std::span<const std::vector<token_id>> rows,
                                   const length_policy& lengths,
                                   std::string_view field = "input") const;

  /// One row for each document.
  [[nodiscard]] encoded_rows rerank(std::string_view query, std::span<const std::string> documents,
                                    const length_policy& lengths,
                                    std::string_view field = "documents") const;

  /// A row for each text that fits, and for any other short ones that overlap by a quarter. There
  /// may be none.
  [[nodiscard]] prediction_request windows(std::span<const std::string> texts) const;

  /// For any task, from a request that is typed by `signature`. Its `params` may set `truncate`.
  [[nodiscard]] encoded_rows encode(const prediction_request& columns) const;

private:
  struct parts;
  std::shared_ptr<const parts> parts_;
};

} // namespace troupe::engine

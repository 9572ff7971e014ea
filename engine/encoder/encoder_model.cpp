#include "engine/encoder/encoder_model.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/encoder/class_head.hpp"
#include "engine/encoder/encoder_config.hpp"
#include "engine/encoder/token_rows.hpp"
#include "engine/model/files/mapped_file.hpp"
#include "engine/text/text_error.hpp"
#include "engine/text/tokenizer/tokenizer.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

using token_span = std::span<const token_id>;

/// Where a row stands in the client's request.
struct row_place {
  std::string_view field;
  std::optional<std::size_t> position;

  [[noreturn]] void refuse(request_fault fault, std::string_view problem) const {
    const std::string name =
        position ? fmt::format("{}[{}]", field, *position) : std::string(field);
    throw request_error(fault, name, fmt::format("{} {}", name, problem));
  }
};

/// How many tokens each of two texts keeps in `room`. The longer one gives way first, and keeps
/// the odd token: the `longest_first` of `tokenizers`.
std::pair<std::size_t, std::size_t> share_room(std::size_t first, std::size_t second,
                                               std::size_t room) {
  const std::size_t of_shorter = std::min({first, second, room / 2});
  return first <= second ? std::pair(of_shorter, room - of_shorter)
                         : std::pair(room - of_shorter, of_shorter);
}

/// Frames rows within a limit on their length, and gathers them.
class row_collector {
public:
  /// `how_to_cut` tells a client whose row is too long how to ask for that.
  row_collector(const length_policy& lengths, const encoder_config& model,
                std::string_view how_to_cut)
      : limit_(std::min(lengths.max_tokens.value_or(model.max_tokens), model.max_tokens)),
        may_cut_(lengths.may_cut),
        cuts_start_(model.cuts_start),
        how_to_cut_(how_to_cut) {}

  void add(const row_place& place, const text_frame& frame, token_span first,
           token_span second = {}) {
    const std::size_t specials = frame.count(text_frame::filling::special);
    const std::size_t size = specials + first.size() + second.size();
    if (size == 0) {
      place.refuse(request_fault::invalid, "has no tokens; leave it out");
    }
    if (size > limit_) {
      if (limit_ <= specials) {
        place.refuse(request_fault::invalid,
                     fmt::format("may have {} tokens, and {} special ones leave no room for text; "
                                 "raise the limit",
                                 limit_, specials));
      }
      if (!may_cut_) {
        place.refuse(request_fault::context_exceeded,
                     fmt::format("has {} tokens, and the limit is {}; shorten it, or {}", size,
                                 limit_, how_to_cut_));
      }
      const auto [of_first, of_second] = share_room(first.size(), second.size(), limit_ - specials);
      first = cuts_start_ ? first.last(of_first) : first.first(of_first);
      second = cuts_start_ ? second.last(of_second) : second.first(of_second);
      rows_.cut_rows.push_back(rows_.request.row_tokens.size());
    }
    add_token_row(rows_.request, frame.around(first, second));
  }

  encoded_rows finish(std::string_view field) && {
    if (rows_.request.inputs.empty()) {
      row_place{field}.refuse(request_fault::invalid, "is empty; send at least one text");
    }
    return std::move(rows_);
  }

private:
  std::size_t limit_;
  bool may_cut_;
  bool cuts_start_;
  std::string_view how_to_cut_;
  encoded_rows rows_;
};

constexpr std::string_view cut_by_field =
    "set truncate_prompt_tokens to -1 to have its end cut off";
constexpr std::string_view cut_by_param =
    "set the parameter truncate to true to have its end cut off";

signature signature_of(const encoder_config& config) {
  const shape_spec rows{std::nullopt};
  data_spec inputs{.layout = data_layout::columns,
                   .fields = {{.name = "text", .type = element_type::text, .shape = rows}}};
  data_spec outputs{.fields = {{.name = "score", .shape = rows}}};
  if (config.task == encoder_task::embed) {
    outputs.fields = {{.name = "embedding", .shape = shape_spec{std::nullopt, std::nullopt}}};
  } else {
    inputs.fields.push_back(
        {.name = "text_pair", .type = element_type::text, .shape = rows, .is_required = false});
  }
  if (config.task == encoder_task::classify) {
    outputs = class_outputs(config.labels.size());
  }
  return {.inputs = inputs,
          .outputs = outputs,
          .params = {{.name = "truncate", .type = element_type::boolean, .is_required = false}}};
}

/// Null if it is not there.
const tensor* find_text_column(const prediction_request& columns, std::string_view name) {
  const auto found = std::ranges::find(columns.inputs, name, &tensor::name);
  return found != columns.inputs.end() && found->type == element_type::text ? &*found : nullptr;
}

bool has_cell(const tensor* column, std::size_t row) {
  return column != nullptr && row < column->strings.size() &&
         !std::ranges::binary_search(column->gaps, row);
}

bool asks_for_cuts(const std::string& params) {
  bool is_asked = false;
  if (!params.empty()) {
    try {
      json_node::parse(params, "params",
                       [&](json_node root) { is_asked = root.flag("truncate", false); });
    } catch (const model_error&) {
      row_place{"params.truncate"}.refuse(request_fault::invalid, "must be true or false");
    }
  }
  return is_asked;
}

} // namespace

bool is_encoder(const std::filesystem::path& folder) {
  return !folder.empty() && is_listed(folder / "config.json") && !is_listed(folder / "MLmodel") &&
         (is_listed(folder / "tokenizer.json") || is_listed(folder / "vocab.txt"));
}

struct encoder_model::parts {
  parts(const model_source& source, std::optional<std::uint32_t> max_context)
      : config(read_encoder_config(source, max_context)),
        words(tokenizer::for_encoding(source.folder)),
        types(signature_of(config)) {}

  /// Without special tokens around it.
  [[nodiscard]] std::vector<token_id> tokens_of(std::string_view text,
                                                const row_place& place) const {
    try {
      // Bad UTF-8 is left for the tokenizer to refuse.
      const bool lowers = config.lowers_case && !unicode::find_invalid(text);
      std::vector<token_id> ids =
          words.encode(lowers ? unicode::lower_case(text) : text, framing::none);
      check_ids(ids, place);
      return ids;
    } catch (const text_error& error) {
      place.refuse(request_fault::invalid, fmt::format("cannot be read: {}", error.what()));
    }
  }

  [[nodiscard]] std::vector<token_id> opening_tokens_of(std::string_view text,
                                                        const row_place& place) const {
    return config.prompt.empty() ? tokens_of(text, place)
                                 : tokens_of(config.prompt + std::string(text), place);
  }

  void check_ids(token_span ids, const row_place& place) const {
    for (const token_id id : ids) {
      if (id < 0 || std::cmp_greater_equal(id, config.vocabulary_size)) {
        place.refuse(request_fault::invalid,
                     fmt::format("has the token id {}, and the model's run from 0 to {}", id,
                                 config.vocabulary_size - 1));
      }
    }
  }

  void require_task(encoder_task wanted) const {
    if (config.task == wanted) {
      return;
    }
    const char* way_out = "is a classifier; send its texts to /serving-endpoints/NAME/invocations";
    if (config.task == encoder_task::embed) {
      way_out = "is an embedder; send its texts to /v1/embeddings";
    } else if (config.task == encoder_task::score) {
      way_out = "is a reranker; send a query and documents to /v1/rerank";
    }
    throw request_error(request_fault::invalid, "model", fmt::format("this model {}", way_out));
  }

  encoder_config config;
  tokenizer words;
  engine::signature types;
};

encoder_model::encoder_model(const model_source& source, std::optional<std::uint32_t> max_context)
    : parts_(std::make_shared<parts>(source, max_context)) {}

encoder_task encoder_model::task() const {
  return parts_->config.task;
}

const std::vector<std::string>& encoder_model::labels() const {
  return parts_->config.labels;
}

std::uint32_t encoder_model::max_tokens() const {
  return parts_->config.max_tokens;
}

const signature& encoder_model::signature() const {
  return parts_->types;
}

encoded_rows encoder_model::embed(std::span<const std::string> texts, const length_policy& lengths,
                                  std::string_view field) const {
  parts_->require_task(encoder_task::embed);
  row_collector rows(lengths, parts_->config, cut_by_field);
  for (std::size_t row = 0; row < texts.size(); ++row) {
    const row_place place{field, row};
    rows.add(place, parts_->words.frames().single, parts_->opening_tokens_of(texts[row], place));
  }
  return std::move(rows).finish(field);
}

encoded_rows encoder_model::embed(std::span<const std::vector<token_id>> rows,
                                  const length_policy& lengths, std::string_view field) const {
  parts_->require_task(encoder_task::embed);
  const text_frame bare{{{.holds = text_frame::filling::first_text}}};
  row_collector collected(lengths, parts_->config, cut_by_field);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const row_place place{field, row};
    parts_->check_ids(rows[row], place);
    collected.add(place, bare, rows[row]);
  }
  return std::move(collected).finish(field);
}

encoded_rows encoder_model::rerank(std::string_view query, std::span<const std::string> documents,
                                   const length_policy& lengths, std::string_view field) const {
  parts_->require_task(encoder_task::score);
  const std::vector<token_id> asked = parts_->opening_tokens_of(query, {"query"});
  row_collector rows(lengths, parts_->config, "shorten the query");
  for (std::size_t row = 0; row < documents.size(); ++row) {
    const row_place place{field, row};
    std::vector<token_id> document = parts_->tokens_of(documents[row], place);
    if (lengths.max_document_tokens && document.size() > *lengths.max_document_tokens) {
      document.resize(*lengths.max_document_tokens);
    }
    rows.add(place, parts_->words.frames().pair, asked, document);
  }
  return std::move(rows).finish(field);
}

prediction_request encoder_model::windows(std::span<const std::string> texts) const {
  const text_frame& frame = parts_->words.frames().single;
  const std::size_t specials = frame.count(text_frame::filling::special);
  const std::size_t whole = std::max<std::size_t>(max_tokens(), specials + 1) - specials;
  // In a window as long as the context, a harmless start outweighs whatever follows.
  constexpr std::size_t window_tokens = 128;
  prediction_request rows;
  for (const std::string& text : texts) {
    const std::vector<token_id> tokens = parts_->opening_tokens_of(text, {"the text"});
    const std::size_t room = tokens.size() <= whole ? whole : std::min(whole, window_tokens);
    for (token_span rest = tokens; !rest.empty();) {
      add_token_row(rows, frame.around(rest.first(std::min(room, rest.size()))));
      rest = rest.subspan(rest.size() <= room ? rest.size() : room - (room / 4));
    }
  }
  return rows;
}

encoded_rows encoder_model::encode(const prediction_request& columns) const {
  const tensor* texts = find_text_column(columns, "text");
  const tensor* pairs = find_text_column(columns, "text_pair");
  const text_frames& frames = parts_->words.frames();
  row_collector rows({.may_cut = asks_for_cuts(columns.params)}, parts_->config, cut_by_param);
  for (std::size_t row = 0; texts != nullptr && row < texts->strings.size(); ++row) {
    const row_place place{"text", row};
    if (!has_cell(texts, row)) {
      place.refuse(request_fault::invalid, "has no value; leave that row out");
    }
    const std::vector<token_id> first = parts_->opening_tokens_of(texts->strings[row], place);
    if (has_cell(pairs, row)) {
      rows.add(place, frames.pair, first,
               parts_->tokens_of(pairs->strings[row], {"text_pair", row}));
    } else {
      rows.add(place, frames.single, first);
    }
  }
  return std::move(rows).finish("text");
}

} // namespace troupe::engine

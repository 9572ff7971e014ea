#include "engine/text/tokenizer/tokenizer.hpp"

#include <map>
#include <utility>

#include <fmt/core.h>

#include "engine/model/files/mapped_file.hpp"
#include "engine/text/incremental_decoder.hpp"
#include "engine/text/text_error.hpp"
#include "engine/text/tokenizer/added_tokens.hpp"
#include "engine/text/tokenizer/bert_vocabulary.hpp"
#include "engine/text/tokenizer/decoding_rules.hpp"
#include "engine/text/tokenizer/normalizer.hpp"
#include "engine/text/tokenizer/pre_tokenizer.hpp"
#include "engine/text/tokenizer/text_frames.hpp"
#include "engine/text/tokenizer/word_model.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

/// The oldest files name no type, and are told apart by their fields.
std::string_view kind_of(json_node model) {
  if (model.find("type")) {
    return model.type();
  }
  if (model.find("merges")) {
    return "BPE";
  }
  if (model.find("max_input_chars_per_word")) {
    return "WordPiece";
  }
  return model.find("unk_id") ? "Unigram" : model.type();
}

std::unique_ptr<word_model> read_word_model(json_node model) {
  const std::string_view kind = kind_of(model);
  if (kind == "BPE") {
    return read_byte_pair_model(model);
  }
  if (kind == "WordPiece") {
    return read_word_piece_model(model);
  }
  if (kind == "Unigram") {
    return read_unigram_model(model);
  }
  json_node::refuse("model", kind, "BPE, Unigram, WordPiece");
}

} // namespace

struct tokenizer::pipeline {
  pipeline(json_node file, decoding_rules rules)
      : model(read_word_model(file.at("model"))),
        normalize(file.find("normalizer")),
        split_words(read_pre_tokenizer(file.find("pre_tokenizer"))),
        decoding(std::move(rules)),
        frames(file.find("post_processor")),
        spellings(model->tokens().spellings()) {
    if (const auto entries = file.find("added_tokens")) {
      add_tokens(*entries);
    }
    specials.resize(spellings.size());
    for (token_id token = 0; token < spellings.size(); ++token) {
      bytes.set(token, decoding.bytes(spellings[token]));
    }
  }

  void add_tokens(json_node entries) {
    std::vector<added_token> raw;
    std::vector<added_token> normalized;
    entries.each_item([&](json_node entry) {
      added_token token{.content = std::string(entry.at("content").text()),
                        .id = entry.at("id").token(),
                        .single_word = entry.flag("single_word", false),
                        .strips_left = entry.flag("lstrip", false),
                        .strips_right = entry.flag("rstrip", false)};
      const bool is_special = entry.flag("special", false);
      const bool is_normalized = entry.flag("normalized", !is_special);
      added_ids[token.content] = token.id;
      if (is_normalized) {
        std::string storage;
        token.content = std::string(normalize.apply(token.content, storage));
      }
      // The normalized spelling gives back any space that the token took from the text.
      spellings.set(token.id, token.content);
      specials.resize(spellings.size());
      specials[token.id] = is_special;
      (is_normalized ? normalized : raw).push_back(std::move(token));
    });
    raw_tokens = added_token_finder(std::move(raw));
    normalized_tokens = added_token_finder(std::move(normalized));
  }

  void encode(std::string_view text, std::vector<token_id>& out) const {
    const auto encode_word = model->encoder(out);
    const piece_sink on_word = [&](text_piece word) { encode_word(word.text); };
    const piece_sink on_normalized = [&](text_piece piece) { split_words(piece, on_word); };
    std::string storage;
    raw_tokens.split({.text = text}, out, [&](text_piece piece) {
      piece.is_first = piece.is_first && !normalize.drops_start_of(piece.text);
      piece.text = normalize.apply(piece.text, storage);
      normalized_tokens.split(piece, out, on_normalized);
    });
  }

  std::unique_ptr<word_model> model;
  normalizer normalize;
  pre_tokenizer split_words;
  decoding_rules decoding;
  text_frames frames;
  /// The added tokens that are looked for before normalizing, and after.
  added_token_finder raw_tokens;
  added_token_finder normalized_tokens;
  std::map<std::string, token_id, std::less<>> added_ids;
  /// By id, for the model's tokens and the added ones together.
  token_strings spellings;
  token_strings bytes;
  std::vector<bool> specials;
};

tokenizer::tokenizer(const std::filesystem::path& file) {
  json_node::read(file, [this](json_node root) {
    pipeline_ = std::make_shared<pipeline>(root, decoding_rules::read(root.at("decoder")));
  });
}

tokenizer tokenizer::for_encoding(const std::filesystem::path& folder) {
  tokenizer result;
  const auto use = [&](json_node root) {
    result.pipeline_ = std::make_shared<pipeline>(root, decoding_rules{});
  };
  if (is_listed(folder / "tokenizer.json") || !is_listed(folder / "vocab.txt")) {
    json_node::read(folder / "tokenizer.json", use);
  } else {
    json_node::parse(describe_bert_tokenizer(folder), folder / "vocab.txt", use);
  }
  return result;
}

std::vector<token_id> tokenizer::encode(std::string_view text, framing frame) const {
  if (const auto offset = unicode::find_invalid(text)) {
    throw text_error(fmt::format("the text is not valid UTF-8 at byte {}", *offset));
  }
  std::vector<token_id> tokens;
  pipeline_->encode(text, tokens);
  if (frame == framing::special_tokens) {
    return frames().single.around(tokens).ids;
  }
  return tokens;
}

const text_frames& tokenizer::frames() const {
  return pipeline_->frames;
}

std::string tokenizer::decode(std::span<const token_id> tokens, special_tokens specials) const {
  incremental_decoder decoder(*this, specials);
  std::string text;
  for (const token_id token : tokens) {
    text += decoder.push(token);
  }
  text += decoder.finish();
  return text;
}

std::string_view tokenizer::bytes(token_id token) const {
  return pipeline_->bytes[token];
}

std::string_view tokenizer::spelling(token_id token) const {
  return pipeline_->spellings[token];
}

std::optional<token_id> tokenizer::find(std::string_view spelling) const {
  if (const auto added = pipeline_->added_ids.find(spelling); added != pipeline_->added_ids.end()) {
    return added->second;
  }
  return pipeline_->model->tokens().find(spelling);
}

bool tokenizer::is_special(token_id token) const {
  return static_cast<std::uint32_t>(token) < size() && pipeline_->specials[token];
}

std::uint32_t tokenizer::size() const {
  return static_cast<std::uint32_t>(pipeline_->spellings.size());
}

const decoding_rules& tokenizer::decoding() const {
  return pipeline_->decoding;
}

} // namespace troupe::engine

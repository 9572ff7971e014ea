#include "engine/text/tokenizer/tokenizer.hpp"

#include <map>
#include <utility>

#include <fmt/core.h>

#include "engine/text/incremental_decoder.hpp"
#include "engine/text/text_error.hpp"
#include "engine/text/tokenizer/added_tokens.hpp"
#include "engine/text/tokenizer/decoding_rules.hpp"
#include "engine/text/tokenizer/normalizer.hpp"
#include "engine/text/tokenizer/pre_tokenizer.hpp"
#include "engine/text/tokenizer/word_model.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

std::unique_ptr<word_model> read_word_model(json_node model) {
  // The oldest files name no type, and of those only BPE has merges.
  const std::string_view type = !model.find("type") && model.find("merges") ? "BPE" : model.type();
  if (type == "BPE") {
    return read_byte_pair_model(model);
  }
  json_node::refuse("model", type, "BPE");
}

/// The special tokens that a post-processor puts around a text.
struct text_frame {
  std::vector<token_id> before;
  std::vector<token_id> after;

  void add(json_node processor) {
    const std::string_view type = processor.type();
    if (type == "Sequence") {
      processor.at("processors").each_item([this](json_node each) { add(each); });
    } else if (type == "TemplateProcessing") {
      add_template(processor);
    } else if (type != "ByteLevel") { // It changes only offsets.
      json_node::refuse("post_processor", type, "ByteLevel, TemplateProcessing, Sequence");
    }
  }

  void add_template(json_node processor) {
    std::vector<token_id> opening;
    int texts = 0;
    processor.at("single").each_item([&](json_node part) {
      const auto special = part.find("SpecialToken");
      if (!special) {
        ++texts;
        return;
      }
      const json_node ids = processor.at("special_tokens").at(special->at("id").text()).at("ids");
      ids.each_item([&](json_node id) { (texts == 0 ? opening : after).push_back(id.token()); });
    });
    if (texts != 1) {
      json_node::refuse("TemplateProcessing text count", std::to_string(texts), "1");
    }
    before.insert(before.begin(), opening.begin(), opening.end());
  }
};

} // namespace

struct tokenizer::pipeline {
  explicit pipeline(json_node file)
      : model(read_word_model(file.at("model"))),
        normalize(file.find("normalizer")),
        split_words(read_pre_tokenizer(file.find("pre_tokenizer"))),
        decoding(decoding_rules::read(file.at("decoder"))),
        spellings(model->tokens().spellings()) {
    if (const auto processor = file.find("post_processor")) {
      frame.add(*processor);
    }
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
      piece.text = normalize.apply(piece.text, storage);
      normalized_tokens.split(piece, out, on_normalized);
    });
  }

  std::unique_ptr<word_model> model;
  normalizer normalize;
  pre_tokenizer split_words;
  decoding_rules decoding;
  text_frame frame;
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
  json_node::read(file, [this](json_node root) { pipeline_ = std::make_shared<pipeline>(root); });
}

std::vector<token_id> tokenizer::encode(std::string_view text, framing frame) const {
  if (const auto offset = unicode::find_invalid(text)) {
    throw text_error(fmt::format("the text is not valid UTF-8 at byte {}", *offset));
  }
  std::vector<token_id> tokens;
  if (frame == framing::special_tokens) {
    tokens = pipeline_->frame.before;
  }
  pipeline_->encode(text, tokens);
  if (frame == framing::special_tokens) {
    tokens.insert(tokens.end(), pipeline_->frame.after.begin(), pipeline_->frame.after.end());
  }
  return tokens;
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

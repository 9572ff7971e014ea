#include "engine/text/tokenizer/bert_vocabulary.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/model/files/mapped_file.hpp"
#include "engine/model/files/settings.hpp"
#include "engine/model/refusal.hpp"
#include "engine/text/text_file.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

/// The families that tokenize as BERT does, by their `model_type`.
constexpr std::array<std::string_view, 8> bert_families{
    "bert", "convbert", "distilbert", "electra", "ernie", "layoutlm", "mobilebert", "squeezebert"};

void refuse_other_tokenizers(const settings& config, const settings& options) {
  const settings& naming = options.is_set("tokenizer_class") ? options : config;
  const char* key = naming.is_set("tokenizer_class") ? "tokenizer_class" : "model_type";
  const std::string name = unicode::lower_case(naming.text(key).value_or(""));
  if (std::ranges::count(bert_families, name.substr(0, name.find("tokenizer"))) == 0) {
    naming.refuse(key,
                  "only BERT's tokenizer is read from vocab.txt; write a tokenizer.json with "
                  "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)");
  }
}

nlohmann::json read_token_lines(const std::filesystem::path& file) {
  const std::string text = read_text_file(file);
  if (const auto offset = unicode::find_invalid(text)) {
    refuse_file(file, fmt::format("byte {} is not valid UTF-8; save the file as UTF-8", *offset));
  }
  nlohmann::json ids = nlohmann::json::object();
  std::size_t count = 0;
  for (std::string_view rest = text; !rest.empty(); ++count) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    ids[std::string(line)] = count;
  }
  return ids;
}

class bert_files {
public:
  explicit bert_files(const std::filesystem::path& folder)
      : folder_(folder),
        config_(folder / "config.json"),
        options_(read_if_listed("tokenizer_config.json")),
        token_map_(read_if_listed("special_tokens_map.json")) {
    refuse_other_tokenizers(config_, options_);
    ids_ = read_token_lines(folder / "vocab.txt");
  }

  nlohmann::json describe() {
    add_listed_tokens();
    const auto unknown = special("unk_token", "[UNK]");
    const auto start = special("cls_token", "[CLS]");
    const auto end = special("sep_token", "[SEP]");
    special("pad_token", "[PAD]");
    special("mask_token", "[MASK]");
    const bool lowers_case = options_.flag("do_lower_case").value_or(true);
    nlohmann::json added = nlohmann::json::array();
    for (const auto& entry : added_) {
      added.push_back(entry);
    }
    return {{"added_tokens", added},
            {"normalizer",
             {{"type", "BertNormalizer"},
              {"lowercase", lowers_case},
              {"strip_accents", options_.flag("strip_accents").value_or(lowers_case)},
              {"handle_chinese_chars", options_.flag("tokenize_chinese_chars").value_or(true)}}},
            {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
            {"post_processor", {{"type", "BertProcessing"}, {"cls", start}, {"sep", end}}},
            {"model",
             {{"type", "WordPiece"},
              {"unk_token", unknown[0]},
              {"continuing_subword_prefix", "##"},
              {"max_input_chars_per_word", 100},
              {"vocab", ids_}}}};
  }

private:
  [[nodiscard]] settings read_if_listed(std::string_view name) const {
    // No config has a field without a name, so that section is an empty one.
    return is_listed(folder_ / name) ? settings(folder_ / name) : config_.section("");
  }

  void add_listed_tokens() {
    const settings by_spelling = read_if_listed("added_tokens.json");
    for (const std::string& spelling : by_spelling.keys()) {
      const auto id = by_spelling.whole(spelling, 0, std::numeric_limits<std::int32_t>::max());
      added_[spelling] = {{"content", spelling}, {"id", id.value_or(0)}};
    }
    const settings by_id = options_.section("added_tokens_decoder");
    for (const std::string& id : by_id.keys()) {
      const settings token = by_id.section(id);
      const std::string spelling = token.text("content").value_or("");
      added_[spelling] = {{"content", spelling}, {"id", nlohmann::json::parse(id, nullptr, false)}};
      if (!added_[spelling]["id"].is_number_unsigned()) {
        by_id.refuse(id, "its key must be a token id");
      }
      for (const char* key : {"special", "normalized", "lstrip", "rstrip", "single_word"}) {
        if (const auto value = token.flag(key)) {
          added_[spelling][key] = *value;
        }
      }
    }
  }

  /// Makes the token of that role an added one, and returns its spelling and id.
  nlohmann::json special(std::string_view role, std::string_view usual) {
    const settings& file = options_.is_set(role) ? options_ : token_map_;
    const std::string spelling =
        (file.is_text(role) ? file.text(role) : file.section(role).text("content"))
            .value_or(std::string(usual));
    if (!added_.contains(spelling)) {
      if (!ids_.contains(spelling)) {
        refuse_file(folder_ / "vocab.txt",
                    fmt::format("it lacks the {} \"{}\"", role, abridged(spelling)));
      }
      added_[spelling] = {{"content", spelling}, {"id", ids_[spelling]}};
    }
    added_[spelling]["special"] = true;
    return nlohmann::json::array({spelling, added_[spelling]["id"]});
  }

  std::filesystem::path folder_;
  settings config_;
  settings options_;
  settings token_map_;
  /// Both by spelling.
  nlohmann::json ids_;
  nlohmann::json added_ = nlohmann::json::object();
};

} // namespace

std::string describe_bert_tokenizer(const std::filesystem::path& folder) {
  return bert_files(folder).describe().dump();
}

} // namespace troupe::engine

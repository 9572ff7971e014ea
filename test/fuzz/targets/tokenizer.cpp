#include "engine/text/tokenizer/tokenizer.hpp"
#include "engine/text/text_error.hpp"
#include "engine/types/model_source.hpp"
#include "test/fuzz/targets/target.hpp"

namespace troupe::fuzz {
namespace {

bool feed_tokenizer(std::string_view bytes) {
  return allowing<engine::model_error, engine::text_error>([&] {
    const engine::tokenizer loaded(as_file("tokenizer.json", bytes));
    const auto tokens = loaded.encode("<s> ab  Ab's 12\n日本é ▁", engine::framing::special_tokens);
    static_cast<void>(loaded.decode(tokens, engine::special_tokens::skip));
  });
}

std::vector<std::string> tokenizer_seeds() {
  const std::string added = R"({"added_tokens": [{"id": 0, "content": "<s>", "special": true,
    "lstrip": true, "rstrip": false, "single_word": false, "normalized": true}], )";
  return {
      added + R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend",
        "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
        "model": {"type": "BPE", "byte_fallback": true, "unk_token": "<s>", "fuse_unk": true,
          "vocab": {"<s>": 0, "a": 1, "b": 2, "ab": 3, "▁": 4, "<0x0A>": 5}, "merges": ["a b"]},
        "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>",
          "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
          "special_tokens": {"<s>": {"id": "<s>", "ids": [0]}}},
        "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"},
          "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"},
          {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}})",
      added + R"("normalizer": {"type": "NFC"}, "pre_tokenizer": {"type": "Sequence",
        "pretokenizers": [{"type": "Split", "pattern": {"Regex": "\\p{L}+|\\s+(?!\\S)|\\d"},
          "behavior": "Isolated", "invert": false}, {"type": "Digits", "individual_digits": true},
          {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true}]},
        "model": {"type": "BPE", "vocab": {"<s>": 0, "a": 1, "b": 2, "ab": 3, "Ġ": 4},
          "merges": [["a", "b"]]}, "decoder": {"type": "ByteLevel"}})",
      added + R"("normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type":
        "BertPreTokenizer"}, "model": {"type": "WordPiece", "unk_token": "<s>",
          "continuing_subword_prefix": "##", "max_input_chars_per_word": 9,
          "vocab": {"<s>": 0, "a": 1, "##b": 2}},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["a", 1]},
        "decoder": {"type": "Fuse"}})",
      added + R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "BAAAAAAAAABhAA=="},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<s>", 0], ["▁a", -1], ["b", -2.5]]},
        "decoder": {"type": "Metaspace", "replacement": "▁"}})",
  };
}

} // namespace

constinit const target tokenizer{"tokenizer", feed_tokenizer, tokenizer_seeds};

} // namespace troupe::fuzz

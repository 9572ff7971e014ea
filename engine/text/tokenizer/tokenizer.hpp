#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/ids.hpp"

namespace troupe::engine {

/// Whether encoding adds the start and end tokens that the tokenizer asks for. Special tokens that
/// the text spells out are recognized either way.
enum class framing : std::uint8_t { none, special_tokens };

/// Whether decoding writes special tokens out.
enum class special_tokens : std::uint8_t { keep, skip };

struct decoding_rules;
struct text_frames;

/// A Hugging Face `tokenizer.json`. Immutable: copies share their tables, and any thread may use
/// one. An id that it does not know, such as a padding row of the model, stands for no text.
class tokenizer {
public:
  /// Throws `model_error`, which names whatever part of the file is not handled.
  explicit tokenizer(const std::filesystem::path& file);

  /// That of a model which writes no text: from `tokenizer.json`, or else from BERT's `vocab.txt`.
  /// Its decoder is not read, so each token decodes to its spelling. Throws `model_error`.
  static tokenizer for_encoding(const std::filesystem::path& folder);

  /// Throws `text_error` unless `text` is UTF-8.
  [[nodiscard]] std::vector<token_id> encode(std::string_view text, framing frame) const;

  /// For texts that are encoded with `framing::none`, and then cut or paired.
  [[nodiscard]] const text_frames& frames() const;

  /// Always valid UTF-8: broken characters become U+FFFD.
  [[nodiscard]] std::string decode(std::span<const token_id> tokens, special_tokens specials) const;

  /// What the token adds in the middle of a text. It may be part of a character.
  [[nodiscard]] std::string_view bytes(token_id token) const;

  /// The token as the vocabulary writes it, such as "Ġthe", "▁the" or "<0x0A>".
  [[nodiscard]] std::string_view spelling(token_id token) const;

  [[nodiscard]] std::optional<token_id> find(std::string_view spelling) const;

  [[nodiscard]] bool is_special(token_id token) const;

  /// One more than the highest id.
  [[nodiscard]] std::uint32_t size() const;

  [[nodiscard]] const decoding_rules& decoding() const;

private:
  tokenizer() = default;

  struct pipeline;
  std::shared_ptr<const pipeline> pipeline_;
};

} // namespace troupe::engine

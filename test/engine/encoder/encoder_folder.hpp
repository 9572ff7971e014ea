#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "engine/types/model_source.hpp"
#include "test/support/models.hpp"

namespace troupe::test {

/// The files of a small BERT but for its weights. Its words "a" to "f" have the ids 5 to 10.
class encoder_folder : public temporary_folder {
public:
  explicit encoder_folder(std::string_view config_changes = "{}") {
    nlohmann::json config{{"model_type", "bert"},
                          {"architectures", {"BertModel"}},
                          {"vocab_size", 11},
                          {"max_position_embeddings", 8}};
    config.merge_patch(nlohmann::json::parse(config_changes));
    write("config.json", config.dump());
    write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\nc\nd\ne\nf\n");
  }

  /// Adds a module after the Transformer and those that were added before.
  void add_module(const std::string& kind, std::string_view config) {
    const std::string folder = std::to_string(modules_.size()) + "_" + kind;
    modules_.push_back({{"type", "sentence_transformers.models." + kind}, {"path", folder}});
    write("modules.json", modules_.dump());
    std::filesystem::create_directory(path() / folder);
    write(folder + "/config.json", config);
  }

  [[nodiscard]] engine::model_source source() const { return {.folder = path()}; }

private:
  nlohmann::json modules_ = nlohmann::json::parse(
      R"([{"type": "sentence_transformers.models.Transformer", "path": ""}])");
};

inline constexpr std::string_view one_label =
    R"({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "fit"}})";
inline constexpr std::string_view two_labels =
    R"({"architectures": ["BertForSequenceClassification"], "id2label": {"1": "yes", "0": "no"}})";

} // namespace troupe::test

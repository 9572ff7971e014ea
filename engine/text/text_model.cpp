#include "engine/text/text_model.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <string_view>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/model/refusal.hpp"
#include "engine/text/text_file.hpp"

namespace troupe::engine {
namespace {

using nlohmann::json;
using named_strings = std::map<std::string, std::string>;

/// An adapter's file takes the place of the model's.
std::optional<std::filesystem::path> find_file(const model_source& source, std::string_view name) {
  std::error_code ignored;
  for (const auto& folder : {source.adapter.value_or(source.folder), source.folder}) {
    if (std::filesystem::exists(folder / name, ignored)) {
      return folder / name;
    }
  }
  return std::nullopt;
}

std::filesystem::path tokenizer_file(const model_source& source) {
  if (auto file = find_file(source, "tokenizer.json")) {
    return *file;
  }
  throw model_error(
      fmt::format("{} has no tokenizer.json; transformers writes one with "
                  "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)",
                  source.folder.string()));
}

/// A file that holds one JSON object. A missing file has no fields.
class settings_file {
public:
  explicit settings_file(const std::optional<std::filesystem::path>& file) {
    if (!file) {
      return;
    }
    name_ = file->string();
    fields_ = std::make_shared<const json>(json::parse(read_text_file(*file), nullptr, false));
    if (!fields_->is_object()) {
      throw model_error(fmt::format("{} is not a JSON object; download it again", name_));
    }
  }

  [[nodiscard]] const json& fields() const { return *fields_; }

  /// Its fields are those of that object, if there is one.
  [[nodiscard]] settings_file or_within(const char* key) const {
    settings_file inner = *this;
    if (const json* found = find(key); found != nullptr && found->is_object()) {
      inner.fields_ = std::shared_ptr<const json>(fields_, found);
    }
    return inner;
  }

  /// Null if the field is missing or null.
  [[nodiscard]] const json* find(const char* key) const {
    const auto found = fields_->find(key);
    return found == fields_->end() || found->is_null() ? nullptr : &*found;
  }

  template <class Number>
  [[nodiscard]] std::optional<Number> number(const char* key, double lowest, double highest) const {
    const json* found = find(key);
    if (found == nullptr) {
      return std::nullopt;
    }
    if (!found->is_number() || found->get<double>() < lowest || found->get<double>() > highest) {
      refuse(key, fmt::format("a number from {} to {}", lowest, highest));
    }
    return found->get<Number>();
  }

  /// A number or a list of them. Ids that the model cannot give, such as -1, are left out.
  [[nodiscard]] std::vector<token_id> tokens(const char* key, std::uint32_t vocabulary_size) const {
    std::vector<token_id> ids;
    if (const json* found = find(key)) {
      // A plain value iterates as a list of itself.
      for (const json& id : *found) {
        if (!id.is_number_integer()) {
          refuse(key, "a token id or a list of them");
        }
        if (id.get<std::uint64_t>() < vocabulary_size) {
          ids.push_back(id.get<token_id>());
        }
      }
    }
    return ids;
  }

  [[noreturn]] void refuse(const char* key, std::string_view expected) const {
    const json& found = fields_->at(key);
    const std::string shown = found.is_primitive() ? abridged(found.dump()) : found.type_name();
    throw model_error(fmt::format("{}: {} is {}, and must be {}", name_, key, shown, expected));
  }

private:
  std::string name_;
  /// Shared, since a copy takes stack for each level, and the file chooses how deep it is.
  std::shared_ptr<const json> fields_ = std::make_shared<const json>(json::object());
};

constexpr double max_count = std::numeric_limits<token_id>::max();

/// Each of these would change what `transformers` generates, unless it has the value beside it.
void refuse_unhandled_generation(const settings_file& file) {
  constexpr std::pair<const char*, const char*> unhandled[] = {
      {"num_beams", "1"},
      {"min_length", "0"},
      {"min_new_tokens", "0"},
      {"no_repeat_ngram_size", "0"},
      {"typical_p", "1"},
      {"epsilon_cutoff", "0"},
      {"eta_cutoff", "0"},
      {"penalty_alpha", "0"},
      {"guidance_scale", "1"},
      {"suppress_tokens", "[]"},
      {"begin_suppress_tokens", "[]"},
      {"bad_words_ids", "[]"},
      {"force_words_ids", "[]"},
      {"sequence_bias", "[]"},
      {"stop_strings", "[]"},
      {"forced_bos_token_id", "null"},
      {"forced_eos_token_id", "null"},
      {"exponential_decay_length_penalty", "null"},
      {"watermarking_config", "null"},
      {"dola_layers", "null"},
  };
  for (const auto& [key, harmless] : unhandled) {
    if (const json* value = file.find(key); value != nullptr && *value != json::parse(harmless)) {
      file.refuse(key, fmt::format("{} or left out, since it is not supported", harmless));
    }
  }
}

/// `do_sample` is not read: it is off by default in `transformers`, while the API samples.
generation_defaults read_defaults(const settings_file& file) {
  refuse_unhandled_generation(file);
  constexpr double max_factor = 100;
  constexpr double min_factor = 0.01;
  generation_defaults defaults;
  sampling_params& sampling = defaults.sampling;
  const auto read = [&](const char* key, float& setting, double lowest, double highest) {
    setting = file.number<float>(key, lowest, highest).value_or(setting);
  };
  read("temperature", sampling.temperature, 0, max_factor);
  read("top_p", sampling.top_p, 0, 1);
  read("min_p", sampling.min_p, 0, 1);
  read("repetition_penalty", sampling.repetition_penalty, min_factor, max_factor);
  read("presence_penalty", sampling.presence_penalty, -2, 2);
  read("frequency_penalty", sampling.frequency_penalty, -2, 2);
  // 0 and -1 both mean no limit.
  if (const auto top_k = file.number<std::int32_t>("top_k", -1, max_count).value_or(0); top_k > 0) {
    sampling.top_k = top_k;
  }
  defaults.max_tokens = file.number<std::uint32_t>("max_new_tokens", 1, max_count);
  return defaults;
}

/// Adds the fields such as `eos_token`, each a string or an object with `content`, that are new.
void add_token_names(const json& fields, named_strings& names) {
  for (const auto& field : fields.items()) {
    const json& token = field.value();
    const json& content = token.contains("content") ? token.at("content") : token;
    if (field.key().ends_with("_token") && content.is_string()) {
      names.emplace(field.key(), content.get<std::string>());
    }
  }
}

/// A `chat_template` field is a string, or a list of templates with names.
named_strings templates_in(const settings_file& file) {
  const json* field = file.find("chat_template");
  if (field == nullptr) {
    return {};
  }
  if (field->is_string()) {
    return {{"default", field->get<std::string>()}};
  }
  named_strings templates;
  for (const json& entry : *field) {
    const auto has_text = [&](const char* key) {
      return entry.contains(key) && entry.at(key).is_string();
    };
    if (!has_text("name") || !has_text("template")) {
      file.refuse("chat_template", "a string, or a list of objects with name and template");
    }
    templates[entry.at("name").get<std::string>()] = entry.at("template").get<std::string>();
  }
  return templates;
}

named_strings templates_in(const std::filesystem::path& folder) {
  const model_source only{.folder = folder};
  if (const auto file = find_file(only, "chat_template.jinja")) {
    named_strings templates{{"default", read_text_file(*file)}};
    if (const auto for_tools = find_file(only, "additional_chat_templates/tool_use.jinja")) {
      templates["tool_use"] = read_text_file(*for_tools);
    }
    return templates;
  }
  named_strings templates = templates_in(settings_file(find_file(only, "chat_template.json")));
  if (templates.empty()) {
    templates = templates_in(settings_file(find_file(only, "tokenizer_config.json")));
  }
  return templates;
}

/// Throws `text_error` with the reason why the model cannot chat.
chat_template read_chat_template(const model_source& source, const named_strings& token_names) {
  named_strings templates = source.adapter ? templates_in(*source.adapter) : named_strings();
  if (templates.empty()) {
    templates = templates_in(source.folder);
  }
  if (templates["default"].empty()) {
    throw text_error("this model has no chat template");
  }
  std::optional<std::string_view> for_tools;
  if (templates.contains("tool_use")) {
    for_tools = templates["tool_use"];
  }
  return {templates["default"], token_names, for_tools};
}

} // namespace

text_model::text_model(const model_source& source) : tokenizer_(tokenizer_file(source)) {
  const settings_file config(source.folder / "config.json");
  const settings_file generation(find_file(source, "generation_config.json"));
  vocabulary_size_ = config.or_within("text_config")
                         .number<std::uint32_t>("vocab_size", 1, max_count)
                         .value_or(tokenizer_.size());
  defaults_ = read_defaults(generation);

  named_strings names;
  add_token_names(settings_file(find_file(source, "tokenizer_config.json")).fields(), names);
  add_token_names(settings_file(find_file(source, "special_tokens_map.json")).fields(), names);
  const auto tokens_for = [&](const std::string& role) {
    std::vector<token_id> ids;
    const auto named = names.contains(role) ? tokenizer_.find(names[role]) : std::nullopt;
    if (named && static_cast<std::uint32_t>(*named) < vocabulary_size_) {
      ids.push_back(*named);
    }
    for (const settings_file* file : {&generation, &config}) {
      const auto listed = file->tokens((role + "_id").c_str(), vocabulary_size_);
      ids.insert(ids.end(), listed.begin(), listed.end());
    }
    return ids;
  };
  end_tokens_ = tokens_for("eos_token");
  std::ranges::sort(end_tokens_);
  end_tokens_.erase(std::ranges::unique(end_tokens_).begin(), end_tokens_.end());
  if (const auto starts = tokens_for("bos_token"); !starts.empty()) {
    start_token_ = starts.front();
  }

  for (const std::string_view mark : marks::all) {
    if (const auto token = tokenizer_.find(mark); token && tokenizer_.is_special(*token)) {
      mark_tokens_.push_back(*token);
    }
  }

  try {
    chat_template_ = read_chat_template(source, names);
    habits_ = find_habits(*chat_template_, tokenizer_);
  } catch (const text_error& reason) {
    why_no_chat_ = fmt::format(
        "{}; send a prompt to /v1/completions, or put a chat_template.jinja in the model's folder",
        reason.what());
  }
}

std::string text_model::render_chat(const chat_input& chat) const {
  if (!chat_template_) {
    throw text_error(why_no_chat_.value_or(""));
  }
  return chat_template_->render(chat);
}

} // namespace troupe::engine

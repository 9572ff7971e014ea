// Lets Python tests put engine/text beside `tokenizers` and `transformers`. It reads one JSON
// command a line, and writes one JSON answer a line.

#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "engine/text/text_model.hpp"
#include "engine/text/tokenizer/text_frames.hpp"

namespace troupe::engine {
namespace {

using nlohmann::json;

json or_null(const auto& optional) {
  return optional ? json(*optional) : json();
}

json describe(const text_model& model) {
  const sampling_params& sampling = model.defaults().sampling;
  return {{"end_tokens", model.end_tokens()},
          {"start_token", or_null(model.start_token())},
          {"vocabulary_size", model.vocabulary_size()},
          {"why_no_chat", or_null(model.why_no_chat())},
          {"temperature", sampling.temperature},
          {"top_p", sampling.top_p},
          {"top_k", or_null(sampling.top_k)},
          {"repetition_penalty", sampling.repetition_penalty},
          {"max_tokens", or_null(model.defaults().max_tokens)}};
}

chat_input read_chat(const json& command) {
  return {.messages = command.at("messages"),
          .tools = command.at("tools"),
          .variables = command.at("variables"),
          .add_generation_prompt = command.at("add_generation_prompt"),
          .continue_final_message = command.at("continue_final_message")};
}

/// The ids and types of one text or of a pair.
json encode_framed(const tokenizer& loaded, const std::vector<std::string>& texts) {
  const auto first = loaded.encode(texts.at(0), framing::none);
  const typed_tokens tokens =
      texts.size() == 1
          ? loaded.frames().single.around(first)
          : loaded.frames().pair.around(first, loaded.encode(texts.at(1), framing::none));
  return {{"ids", tokens.ids}, {"types", tokens.types}};
}

json answer(const json& command, std::optional<text_model>& model,
            std::optional<tokenizer>& of_encoder) {
  const auto text = [&](const char* key) { return command.at(key).get<std::string>(); };
  if (command.contains("encoder")) {
    return of_encoder.emplace(tokenizer::for_encoding(text("encoder"))).size();
  }
  if (command.contains("texts")) {
    return encode_framed(of_encoder.value(), command.at("texts"));
  }
  if (command.contains("folder")) {
    model_source source{.folder = text("folder")};
    if (!command.at("adapter").is_null()) {
      source.adapter = text("adapter");
    }
    return describe(model.emplace(source));
  }
  if (command.contains("template")) {
    return chat_template(text("template"), {}).render(read_chat(command));
  }
  if (command.contains("messages")) {
    return model.value().render_chat(read_chat(command));
  }
  const tokenizer& loaded = model.value().tokenizer();
  if (command.contains("text")) {
    return loaded.encode(text("text"),
                         command.at("framed") ? framing::special_tokens : framing::none);
  }
  if (command.contains("round_trip")) {
    const std::string unit = text("round_trip");
    std::string run;
    for (std::size_t left = command.at("times"); left > 0; --left) {
      run += unit;
    }
    return loaded.decode(loaded.encode(run, framing::none), special_tokens::keep).size();
  }
  return loaded.decode(command.at("tokens").get<std::vector<token_id>>(),
                       command.at("skip_special") ? special_tokens::skip : special_tokens::keep);
}

} // namespace
} // namespace troupe::engine

int main() {
  std::ios::sync_with_stdio(false);
  std::optional<troupe::engine::text_model> model;
  std::optional<troupe::engine::tokenizer> of_encoder;
  for (std::string line; std::getline(std::cin, line);) {
    nlohmann::json reply;
    try {
      reply["result"] = troupe::engine::answer(nlohmann::json::parse(line), model, of_encoder);
    } catch (const troupe::engine::model_error& error) {
      reply["model_error"] = error.what();
    } catch (const troupe::engine::text_error& error) {
      reply["text_error"] = error.what();
    }
    std::cout << reply << '\n' << std::flush;
  }
}

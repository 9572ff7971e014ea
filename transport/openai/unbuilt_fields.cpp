#include "transport/openai/unbuilt_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::openai {
namespace {

constexpr auto unbuilt_fields = std::to_array<unbuilt_field>({
    // OpenAI
    {"functions", {"[]"}},
    {"function_call", {R"("none")", R"("auto")"}},
    {"modalities", {R"(["text"])", "[]"}},
    {"audio"},
    {"web_search_options"},
    {"moderation"},
    {"verbosity", {R"("medium")"}},
    {"suffix", {R"("")"}},
    // vLLM and SGLang
    {"structured_outputs", {"{}"}},
    {"structural_tag"},
    {"guided_json"},
    {"guided_regex"},
    {"guided_choice"},
    {"guided_grammar"},
    {"regex"},
    {"ebnf"},
    {"use_beam_search", {"false"}},
    {"length_penalty", {"1"}},
    {"min_tokens", {"0"}},
    {"bad_words", {"[]"}},
    {"allowed_token_ids"},
    {"logits_processors", {"[]"}},
    {"truncate_prompt_tokens"},
    {"prompt_logprobs"},
    {"prompt_embeds"},
    {"chat_template"},
    {"documents", {"[]"}},
    {"include_stop_str_in_output", {"false"}},
    {"return_token_ids", {"false"}},
    {"return_tokens_as_token_ids", {"false"}},
    {"spaces_between_special_tokens", {"true"}},
    {"lora_path"},
    {"no_stop_trim", {"false"}},
    {"stop_regex"},
    {"thinking_token_budget"},
    // llama.cpp
    {"grammar", {R"("")"}},
    {"json_schema"},
    {"n_predict", {"-1"}},
    {"n_probs", {"0"}},
    {"repeat_penalty", {"1"}},
    {"typical_p", {"1"}},
    {"tfs_z", {"1"}},
    {"top_a", {"0"}},
    {"top_n_sigma", {"-1", "0"}},
    {"mirostat", {"0"}},
    {"dry_multiplier", {"0"}},
    {"xtc_probability", {"0"}},
    {"dynatemp_range", {"0"}},
    {"lora", {"[]"}},
    // Names from other APIs and from transformers, which are easy to send here by mistake
    {"system", {R"("")"}},
    {"instructions", {R"("")"}},
    {"stop_sequences", {"[]"}},
    {"max_output_tokens"},
    {"max_new_tokens"},
    {"min_new_tokens", {"0"}},
    {"do_sample", {"true"}},
    {"num_beams", {"1"}},
    {"no_repeat_ngram_size", {"0"}},
    {"enable_thinking"},
    {"reasoning", {"{}"}},
    {"thinking"},
});

constexpr auto fields_of_chats = std::to_array<unbuilt_field>({
    {"tools", {"[]"}},
    {"tool_choice", {R"("none")", R"("auto")"}},
    {"reasoning_effort", {R"("none")"}},
});

} // namespace

void refuse_unbuilt_fields(const json::field& request) {
  refuse_fields(request, unbuilt_fields);
}

void refuse_fields_of_chats(const json::field& request) {
  refuse_fields(request, fields_of_chats);
}

void refuse_fields(const json::field& request, std::span<const unbuilt_field> fields) {
  for (const auto& [name, harmless] : fields) {
    const std::optional<json::field> value = request.find(name);
    if (value && std::ranges::find(harmless, value->dump()) == harmless.end()) {
      refuse_unbuilt(*value, harmless[0].empty()
                                 ? "leave it out"
                                 : fmt::format("leave it out or send {}", harmless[0]));
    }
  }
}

void refuse_unbuilt(const json::field& value, std::string_view way_out) {
  throw engine::request_error(engine::request_fault::unsupported, value.path(),
                              fmt::format("'{}' is {}, which is not supported; {}.", value.path(),
                                          json::excerpt(value.dump()), way_out));
}

} // namespace troupe::transport::openai

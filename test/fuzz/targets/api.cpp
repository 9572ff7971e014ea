#include "engine/schema/enforceable_schema.hpp"
#include "engine/types/prediction.hpp"
#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/anthropic/messages.hpp"
#include "transport/json/json_field.hpp"
#include "transport/openai/chat_completions.hpp"
#include "transport/openai/text_completions.hpp"
#include "transport/openai/tokenization.hpp"
#include "transport/outside/passed_request.hpp"
#include "transport/pictures/picture_source.hpp"
#include "transport/responses/responses.hpp"
#include "transport/text_tasks/embeddings.hpp"
#include "transport/text_tasks/rerank.hpp"

namespace troupe::fuzz {
namespace {

void pass_on(const std::string& body) {
  transport::pass_openai(transport::openai_route::chat_completions, body, "chat");
}

/// As in a request, where it has been read as JSON before.
void rewrite_schema(const std::string& body) {
  const transport::json::document parsed(body);
  engine::enforceable_schema({parsed.root().dump(), "schema"});
}

constexpr std::string_view chat_example = R"({"model": "m", "n": 2, "stop": ["a"], "seed": 1,
  "logit_bias": {"7": -1.5}, "stream": true, "stream_options": {"include_usage": true},
  "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
  "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {}}},
  "messages": [{"role": "user", "content": [{"type": "text", "text": "\ud83d\ude00"},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}]},
    {"role": "assistant", "tool_calls": [{"id": "1", "type": "function",
      "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "2"}]})";

constexpr reader codecs[] = {
    {read_with<transport::openai::decode_chat_completion>, chat_example},
    {pass_on, chat_example},
    {read_with<transport::openai::decode_text_completion>,
     R"({"prompt": [[1, 2], [3]], "echo": true, "logprobs": 2, "top_p": 0.5, "max_tokens": 3})"},
    {read_with<transport::openai::decode_tokenize>, R"({"prompt": "a", "model": "m"})"},
    {read_with<transport::openai::decode_detokenize>, R"({"tokens": [1, 2]})"},
    {read_with<transport::anthropic::decode_request>,
     R"({"model": "m", "max_tokens": 9, "system": [{"type": "text", "text": "s"}],
       "tools": [{"name": "f", "input_schema": {"type": "object"}}], "tool_choice": {"type": "any"},
       "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": [
         {"type": "thinking", "thinking": "t", "signature": ""},
         {"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}]})"},
    {read_with<transport::responses::decode_request>,
     R"({"model": "m", "instructions": "i", "text": {"format": {"type": "json_object"}},
       "input": [{"role": "user", "content": [{"type": "input_text", "text": "a"}]},
         {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
         {"type": "function_call_output", "call_id": "1", "output": "2"}]})"},
    {read_with<transport::text_tasks::decode_embeddings>,
     R"({"input": ["a", "b"], "encoding_format": "base64", "dimensions": 8})"},
    {read_with<transport::text_tasks::decode_rerank>,
     R"({"query": "q", "documents": ["a", "b"], "top_n": 1})"},
    {read_with<transport::anthropic::decode_count>,
     R"({"model": "m", "system": "s", "messages": [{"role": "user", "content": "a"}]})"},
    {read_with<transport::file_in_source>, "data:video/webm;codecs=vp8,opus;base64,aG%6B="},
    {rewrite_schema, R"({"type": "object", "required": ["a"], "additionalProperties": false,
       "properties": {"a": {"$ref": "#/$defs/b"}, "c": {"enum": [1, "x", null]},
         "d": {"allOf": [{"type": "integer", "minimum": -3}, {"exclusiveMaximum": 9.5}]},
         "e": {"oneOf": [{"type": "string", "pattern": "^a[b-c]+$"}, {"type": "null"}]}},
       "$defs": {"b": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}}})"},
};

bool feed_api(std::string_view bytes) {
  return feed_one_of<engine::request_error, engine::prediction_error>(codecs, bytes);
}

} // namespace

constinit const target api{"api", feed_api, [] { return examples_of(codecs); }};

} // namespace troupe::fuzz

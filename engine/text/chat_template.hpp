#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/text/chat_habits.hpp"
#include "engine/text/text_error.hpp"

namespace troupe::engine {

namespace jinja {
class program;
} // namespace jinja

/// How a template gets each message's `content`.
enum class content_form : std::uint8_t {
  as_given,
  /// A list of parts, which is all that the templates of some vision models read.
  parts,
  /// The same, with a part of the type `image` before each `image_mark`.
  parts_with_images,
};

/// What `apply_chat_template` of `transformers` takes. The parts are JSON text, and templates see
/// each object's keys in the order written.
struct chat_input {
  /// An array of objects. Templates expect `content` as a string, and the `arguments` of a tool
  /// call as an object.
  std::string messages;
  /// An array, or empty for none.
  std::string tools;
  /// An object of further variables (`chat_template_kwargs`), or empty for none.
  std::string variables;
  bool add_generation_prompt = true;
  /// Leaves the last message open for the model to go on with. Excludes `add_generation_prompt`.
  bool continue_final_message = false;
  /// Present: tools, calls and results are first fitted to it. See `fit_to_format`.
  std::optional<call_format> calls;
  /// For `strftime_now`. Absent: the time of the call.
  std::optional<std::chrono::system_clock::time_point> now;
  content_form contents = content_form::as_given;
};

/// A model's Jinja chat template. Immutable: any thread may use one.
class chat_template {
public:
  /// `tokens` holds the variables `bos_token`, `eos_token` and so on. `tool_source` takes the place
  /// of `source` in chats that have tools. Throws `text_error` if either does not parse.
  chat_template(std::string_view source, std::map<std::string, std::string> tokens,
                std::optional<std::string_view> tool_source = std::nullopt);

  /// Throws `text_error` if the template refuses the input, fails on it or outgrows its limits.
  [[nodiscard]] std::string render(const chat_input& chat) const;

private:
  std::shared_ptr<const jinja::program> program_;
  std::shared_ptr<const jinja::program> tool_program_;
  std::map<std::string, std::string> tokens_;
};

} // namespace troupe::engine

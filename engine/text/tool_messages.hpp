#pragma once

#include "engine/text/chat_habits.hpp"
#include "engine/text/jinja/value.hpp"

namespace troupe::engine {

/// Rewrites calls and their results so that templates of that format take them. For `taught` they
/// become plain text, and the first message tells of the `tools`. Throws `jinja::error`.
jinja::list fit_to_format(jinja::list messages, const jinja::list& tools, call_format format);

} // namespace troupe::engine

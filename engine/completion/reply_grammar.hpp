#pragma once

#include <string>

#include "engine/completion/reply_splitter.hpp"
#include "engine/types/completion_request.hpp"

namespace troupe::engine {

/// For `sequence_request::grammar`: empty unless the request has a format, needs a call or has a
/// strict tool. Throws `request_error`.
std::string reply_grammar(const completion_request& request, const reply_markup& markup);

} // namespace troupe::engine

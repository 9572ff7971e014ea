#pragma once

#include <memory>
#include <string>

#include "transport/dialect/completion_codec.hpp"

// OpenAI's Responses API, without anything that it would have to store.

namespace troupe::transport::responses {

inline constexpr const char* nothing_is_stored =
    "this server stores no response, so send the whole conversation as 'input'";

decoded_completion decode_request(std::string body);

/// `settings` are the members of the request that a response repeats, as JSON.
std::unique_ptr<completion_encoder> make_encoder(const reply_identity& identity,
                                                 std::string settings, bool is_streamed);

} // namespace troupe::transport::responses

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/text/tokenizer/text_frames.hpp"
#include "engine/types/prediction.hpp"

// How an ingress hands rows of tokens to an encoder's worker: as one `bytes` element for each row,
// so that requests can be merged and cut up whatever their lengths.

namespace troupe::engine {

/// `request` is empty, or has only rows that were added this way. Each id is below 2^24.
void add_token_row(prediction_request& request, const typed_tokens& row);

/// At least one, and none is empty. Throws `prediction_error` for any other request.
std::vector<typed_tokens> read_token_rows(const prediction_request& request);

} // namespace troupe::engine

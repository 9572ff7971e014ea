#pragma once

#include "tools/trace/line_reader.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

// Each starts at the reader's current line. Requests keep the file's order and its origin of time.

/// Azure's LLM inference traces (TIMESTAMP, ContextTokens, GeneratedTokens), ServeGen's rates
/// (timestamp in seconds, rate), or requests a minute (minute, count).
traffic read_csv(line_reader& lines);

/// One object a line: timestamp (in milliseconds), input_length, output_length and hash_ids.
trace read_mooncake_jsonl(line_reader& lines);

} // namespace troupe::tools

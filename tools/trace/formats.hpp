#pragma once

#include "tools/trace/line_reader.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

// Each starts at the reader's current line, and keeps the file's order and its origin of time.

/// The columns TIMESTAMP, ContextTokens and GeneratedTokens, of Azure's LLM inference traces.
trace read_azure_csv(line_reader& lines);

/// One object a line: timestamp (in milliseconds), input_length, output_length and hash_ids.
trace read_mooncake_jsonl(line_reader& lines);

} // namespace troupe::tools

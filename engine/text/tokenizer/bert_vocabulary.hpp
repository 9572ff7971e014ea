#pragma once

#include <filesystem>
#include <string>

namespace troupe::engine {

/// The `tokenizer.json` that transformers would make of the folder's `vocab.txt` and the settings
/// beside it. Throws `model_error`, also for another kind of tokenizer that has such a file.
std::string describe_bert_tokenizer(const std::filesystem::path& folder);

} // namespace troupe::engine

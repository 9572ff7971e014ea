#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport {

/// The GGUF files among `names` that a model starts with: no later part, and no projector.
std::vector<std::string> gguf_models(const std::vector<std::string>& names);

/// Those with this quantization in their name, such as `Q8_0`, in either case.
std::vector<std::string> with_quantization(const std::vector<std::string>& models,
                                           std::string_view tag);

/// All the parts of a file that is named like `NAME-00002-of-00003.gguf`, or else that file.
std::vector<std::string> gguf_parts(const std::string& name);

} // namespace troupe::transport

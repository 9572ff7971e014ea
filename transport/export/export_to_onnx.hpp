#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "engine/cache/cache_lease.hpp"

namespace troupe::transport {

/// Called on the caller's thread several times a second, with a few words on what is awaited. An
/// exception from it stops the export and reaches the caller.
using export_listener = std::function<void(std::string_view activity)>;

enum class export_kind : std::uint8_t { encoder, image_classifier };

/// The ONNX file of the Hugging Face model in `folder`, which has `config.json` and safetensors
/// weights. The first call for these contents exports it with PyTorch, and checks the result; later
/// ones find it in the cache and need no Python. The file is alone in its folder, but for its
/// external data if it has any. It joins `lease`.
///
/// Blocks until done, also while another process exports the same. Throws `engine::model_error`.
std::filesystem::path export_to_onnx(const std::filesystem::path& folder,
                                     engine::cache_lease& lease,
                                     const export_listener& on_wait = {},
                                     export_kind kind = export_kind::encoder);

} // namespace troupe::transport

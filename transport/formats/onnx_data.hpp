#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace troupe::transport {

/// The files in which an ONNX graph keeps tensors, relative to its own folder and unchecked. It
/// skips the weights, so a large graph costs little. Throws `engine::model_error` unless the file
/// is a whole protobuf message.
std::set<std::string> read_external_data_names(const std::filesystem::path& graph);

} // namespace troupe::transport

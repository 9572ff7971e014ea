#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>

namespace troupe::transport {

/// The first of these environment variables that is set and not empty.
std::optional<std::string> first_variable(std::initializer_list<const char*> names);

std::filesystem::path home_folder();

/// Made absolute. Files of settings and service units pass a leading "~" on as it is.
std::filesystem::path path_variable(std::initializer_list<const char*> names,
                                    const std::filesystem::path& otherwise);

} // namespace troupe::transport

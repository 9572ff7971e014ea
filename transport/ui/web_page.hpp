#pragma once

#include <string_view>

#include "transport/http/message.hpp"

// The files of the page at /ui. They hold nothing of a cluster, so anyone may have them; the page
// asks for an admin token, and gets all that it shows from the admin API.

namespace troupe::transport::ui {

/// `path` has no spare slashes.
bool is_page_path(std::string_view path);

/// Throws `http::protocol_error` if there is no such file.
http::response page_file(std::string_view path);

} // namespace troupe::transport::ui

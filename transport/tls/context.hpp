#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "config/cluster_settings.hpp"

struct ssl_ctx_st;

namespace troupe::transport::tls {

/// The text is one line for the user.
class tls_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A certificate with its key, and whom it trusts. Any number of threads may share one.
using context = std::shared_ptr<ssl_ctx_st>;

/// The URI by which a certificate names a node. Host names cannot do that, since nodes may share a
/// host.
std::string node_identity(std::string_view cluster, std::string_view node);

config::certificate_files files_of(const std::filesystem::path& folder, const std::string& holder);

/// What `files_of` calls the CA.
inline constexpr const char* authority_name = "ca";

/// For both ends of a link, where each must show a certificate from the folder's CA. Throws
/// `tls_error` for whatever would make a peer refuse this node.
context load_node_context(const std::filesystem::path& folder, const std::string& cluster,
                          const std::string& node);

/// For a server that asks clients for no certificate. Throws `tls_error`.
context load_https_context(const config::certificate_files& files);

} // namespace troupe::transport::tls

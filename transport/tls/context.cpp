#include "transport/tls/context.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "transport/tls/openssl.hpp"

namespace troupe::transport::tls {
namespace {

context load_holder(const config::certificate_files& files, int oldest_version) {
  const std::vector<owned_certificate> chain = read_certificates(files.certificate);
  const owned_key key = read_key(files.key);
  require_current(*chain.front(), files.certificate);
  require_pair(*chain.front(), *key, files);
  context made(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  bool is_usable = made && SSL_CTX_use_certificate(made.get(), chain.front().get()) == 1 &&
                   SSL_CTX_use_PrivateKey(made.get(), key.get()) == 1;
  for (std::size_t index = 1; is_usable && index < chain.size(); ++index) {
    is_usable = SSL_CTX_add1_chain_cert(made.get(), chain[index].get()) == 1;
  }
  if (!is_usable) {
    throw tls_error(fmt::format("cannot use {}: {}", files.certificate.string(), take_error()));
  }
  SSL_CTX_set_min_proto_version(made.get(), oldest_version);
  SSL_CTX_set_options(made.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(made.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(made.get(), SSL_SESS_CACHE_OFF);
  return made;
}

/// Checks the context's own certificate as a peer will. Returns an `X509_V_` code.
int verify_own(SSL_CTX& own, int purpose) {
  const std::unique_ptr<X509_STORE_CTX, freed_by<X509_STORE_CTX_free>> check(X509_STORE_CTX_new());
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(&own, static_cast<void*>(&chain));
  X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(&own), SSL_CTX_get0_certificate(&own),
                      chain);
  X509_STORE_CTX_set_purpose(check.get(), purpose);
  X509_verify_cert(check.get());
  take_error();
  return X509_STORE_CTX_get_error(check.get());
}

} // namespace

std::string node_identity(std::string_view cluster, std::string_view node) {
  return fmt::format("troupe://{}/{}", cluster, node);
}

config::certificate_files files_of(const std::filesystem::path& folder, const std::string& holder) {
  return {folder / (holder + ".pem"), folder / (holder + ".key")};
}

context load_node_context(const std::filesystem::path& folder, const std::string& cluster,
                          const std::string& node) {
  const std::filesystem::path trusted = files_of(folder, authority_name).certificate;
  const std::vector<owned_certificate> authorities = read_certificates(trusted);
  if (authorities.size() == 1) {
    require_current(*authorities.front(), trusted);
  }
  const config::certificate_files files = files_of(folder, node);
  context made = load_holder(files, TLS1_3_VERSION);
  for (const owned_certificate& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(made.get()), authority.get());
  }
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const int verdict = verify_own(*made, purpose);
    if (verdict == X509_V_ERR_INVALID_PURPOSE) {
      throw tls_error(
          fmt::format("{} must allow both serverAuth and clientAuth", files.certificate.string()));
    }
    if (verdict != X509_V_OK) {
      throw tls_error(fmt::format("{} is not vouched for by {}: {}", files.certificate.string(),
                                  trusted.string(), X509_verify_cert_error_string(verdict)));
    }
  }
  const std::string identity = node_identity(cluster, node);
  if (std::ranges::count(identities_in(*SSL_CTX_get0_certificate(made.get())), identity) == 0) {
    throw tls_error(fmt::format("{} is not node {}'s: its alternative names lack the URI {}",
                                files.certificate.string(), node, identity));
  }
  SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(made.get(), 0);
  return made;
}

context load_https_context(const config::certificate_files& files) {
  context made = load_holder(files, TLS1_2_VERSION);
  // For TLS 1.2, only those with forward secrecy and authenticated encryption.
  SSL_CTX_set_cipher_list(made.get(), "ECDHE+AESGCM:ECDHE+CHACHA20");
  return made;
}

} // namespace troupe::transport::tls

#include "transport/tls/session.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include <openssl/err.h>

#include "transport/tls/openssl.hpp"

namespace troupe::transport::tls {

session::session(const context& settings, role own) : state_(SSL_new(settings.get()), SSL_free) {
  if (!state_) {
    throw std::bad_alloc();
  }
  SSL_set_bio(state_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (own == role::server) {
    SSL_set_accept_state(state_.get());
  } else {
    SSL_connect(state_.get());
  }
}

std::string session::decrypt(std::string_view received) {
  ERR_clear_error();
  BIO_write(SSL_get_rbio(state_.get()), received.data(), static_cast<int>(received.size()));
  std::string plain;
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int count = 0;
  while ((count = SSL_read(state_.get(), record.data(), record.size())) > 0) {
    plain.append(record.data(), count);
  }
  const int outcome = SSL_get_error(state_.get(), count);
  if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_ZERO_RETURN) {
    const std::string cause = take_error();
    const long verdict = SSL_get_verify_result(state_.get());
    throw tls_error(verdict == X509_V_OK ? cause : X509_verify_cert_error_string(verdict));
  }
  if (is_holding_back()) {
    encrypt(std::exchange(held_back_, {}));
  }
  return plain;
}

void session::encrypt(std::string_view plain) {
  if (SSL_is_init_finished(state_.get()) == 0) {
    held_back_ += plain;
    return;
  }
  // Writing to memory fails only on a session that has ended, which `decrypt` reports.
  SSL_write(state_.get(), plain.data(), static_cast<int>(plain.size()));
}

void session::finish() {
  SSL_shutdown(state_.get());
}

void session::take_output(std::string& output) {
  BIO* written = SSL_get_wbio(state_.get());
  const std::size_t count = BIO_ctrl_pending(written);
  output.resize(output.size() + count);
  BIO_read(written, output.data() + output.size() - count, static_cast<int>(count));
}

bool session::has_peer_finished() const {
  return (SSL_get_shutdown(state_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
}

bool session::peer_is(const std::string& identity) const {
  const X509* shown = SSL_get0_peer_certificate(state_.get());
  return shown != nullptr && std::ranges::count(identities_in(*shown), identity) > 0;
}

} // namespace troupe::transport::tls

#include "transport/tls/openssl.hpp"

#include <cerrno>
#include <ctime>
#include <system_error>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "transport/tls/context.hpp"

namespace troupe::transport::tls {
namespace {

owned_bio open_pem(const std::filesystem::path& file) {
  owned_bio input(BIO_new_file(file.c_str(), "re"));
  if (!input) {
    const int error = errno;
    ERR_clear_error();
    throw tls_error(
        fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(error)));
  }
  return input;
}

/// OpenSSL's default would wait for someone to type it.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
  return -1;
}

std::string utc_text(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return fmt::format("{}-{:02}-{:02} {:02}:{:02} UTC", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min);
}

} // namespace

std::string take_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

std::vector<owned_certificate> read_certificates(const std::filesystem::path& file) {
  const owned_bio input = open_pem(file);
  std::vector<owned_certificate> found;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)) {
    found.emplace_back(next);
  }
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (found.empty() || !is_at_end) {
    throw tls_error(fmt::format("{} is not a certificate in PEM form", file.string()));
  }
  return found;
}

owned_key read_key(const std::filesystem::path& file) {
  owned_key key(PEM_read_bio_PrivateKey(open_pem(file).get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  if (!key) {
    throw tls_error(
        fmt::format("{} is not a private key in PEM form without a passphrase", file.string()));
  }
  return key;
}

void require_current(const X509& certificate, const std::filesystem::path& file) {
  if (const ASN1_TIME* end = X509_get0_notAfter(&certificate); X509_cmp_current_time(end) <= 0) {
    throw tls_error(fmt::format("{} expired at {}", file.string(), utc_text(end)));
  }
  if (const ASN1_TIME* start = X509_get0_notBefore(&certificate);
      X509_cmp_current_time(start) >= 0) {
    throw tls_error(fmt::format("{} is not valid until {}, by this machine's clock", file.string(),
                                utc_text(start)));
  }
}

void require_pair(const X509& certificate, const EVP_PKEY& key,
                  const config::certificate_files& files) {
  if (X509_check_private_key(&certificate, &key) != 1) {
    ERR_clear_error();
    throw tls_error(
        fmt::format("{} is not the key of {}", files.key.string(), files.certificate.string()));
  }
}

std::vector<std::string> identities_in(const X509& certificate) {
  const std::unique_ptr<GENERAL_NAMES, freed_by<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> identities;
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    int kind = 0;
    const auto* text = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), index), &kind));
    if (kind == GEN_URI) {
      identities.emplace_back(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                              ASN1_STRING_length(text));
    }
  }
  return identities;
}

} // namespace troupe::transport::tls

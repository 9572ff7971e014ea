#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "config/cluster_settings.hpp"

// OpenSSL's objects with owners. For this folder's sources only.

namespace troupe::transport::tls {

template <auto Free>
struct freed_by {
  template <class Object>
  void operator()(Object* object) const {
    Free(object);
  }
};

using owned_bio = std::unique_ptr<BIO, freed_by<BIO_free>>;
using owned_certificate = std::unique_ptr<X509, freed_by<X509_free>>;
using owned_key = std::unique_ptr<EVP_PKEY, freed_by<EVP_PKEY_free>>;

/// The first cause in this thread's error queue, which it empties: an error left there would be
/// taken for a failure of the next connection.
std::string take_error();

// These throw `tls_error`, with the file's name.

/// At least one.
std::vector<owned_certificate> read_certificates(const std::filesystem::path& file);
owned_key read_key(const std::filesystem::path& file);
void require_current(const X509& certificate, const std::filesystem::path& file);
void require_pair(const X509& certificate, const EVP_PKEY& key,
                  const config::certificate_files& files);

/// The URIs among its alternative names.
std::vector<std::string> identities_in(const X509& certificate);

} // namespace troupe::transport::tls

#include "transport/tls/authority.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>
#include <openssl/pem.h>

#include "transport/process/file_descriptor.hpp"
#include "transport/tls/context.hpp"
#include "transport/tls/openssl.hpp"

namespace troupe::transport::tls {
namespace {

constexpr mode_t for_owner = 0600;
constexpr mode_t for_anyone = 0644;

void require_openssl(bool succeeded) {
  if (!succeeded) {
    throw tls_error(fmt::format("OpenSSL cannot make a certificate: {}", take_error()));
  }
}

/// Links a whole draft into place, which fails if the file exists.
template <class Writer>
void write_new_pem(const std::filesystem::path& file, mode_t mode, Writer write) {
  std::string draft = file.string() + ".XXXXXX";
  const file_descriptor output(::mkostemp(draft.data(), O_CLOEXEC));
  const bool is_in_place = output.is_open() && ::fchmod(output.get(), mode) == 0 &&
                           write(owned_bio(BIO_new_fd(output.get(), BIO_NOCLOSE)).get()) == 1 &&
                           ::fsync(output.get()) == 0 && ::link(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  ::unlink(draft.c_str());
  if (!is_in_place) {
    throw tls_error(
        fmt::format("cannot write {}: {}", file.string(), std::generic_category().message(error)));
  }
}

owned_key read_or_make_key(const std::filesystem::path& file) {
  if (std::filesystem::exists(file)) {
    return read_key(file);
  }
  owned_key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  require_openssl(key != nullptr);
  write_new_pem(file, for_owner, [&](BIO* output) {
    return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return key;
}

owned_certificate draft_certificate(const certificate_request& request, EVP_PKEY& key) {
  owned_certificate draft(X509_new());
  const std::unique_ptr<BIGNUM, freed_by<BN_free>> serial(BN_new());
  const auto add_name = [&](int field, const std::string& text) {
    const std::string cut = text.substr(0, ub_organization_name);
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(draft.get()), field, MBSTRING_UTF8,
                                      reinterpret_cast<const unsigned char*>(cut.c_str()), -1, -1,
                                      0) == 1;
  };
  // It begins a day early, for machines whose clocks are behind.
  const auto days = static_cast<int>(request.lifetime.count());
  require_openssl(draft && serial && X509_set_version(draft.get(), X509_VERSION_3) == 1 &&
                  BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
                  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(draft.get())) != nullptr &&
                  X509_time_adj_ex(X509_getm_notBefore(draft.get()), -1, 0, nullptr) != nullptr &&
                  X509_time_adj_ex(X509_getm_notAfter(draft.get()), days, 0, nullptr) != nullptr &&
                  add_name(NID_organizationName, request.cluster) &&
                  add_name(NID_organizationalUnitName, request.holder) &&
                  X509_set_pubkey(draft.get(), &key) == 1);
  return draft;
}

void extend(X509& draft, X509& issuer, int field, const char* value) {
  X509V3_CTX parties{};
  X509V3_set_ctx(&parties, &issuer, &draft, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, freed_by<X509_EXTENSION_free>> extension(
      X509V3_EXT_conf_nid(nullptr, &parties, field, value));
  require_openssl(extension && X509_add_ext(&draft, extension.get(), -1) == 1);
}

bool is_ip_address(const std::string& host) {
  const std::unique_ptr<ASN1_OCTET_STRING, freed_by<ASN1_OCTET_STRING_free>> parsed(
      a2i_IPADDRESS(host.c_str()));
  return parsed != nullptr;
}

void add_alternative_names(X509& draft, const certificate_request& request) {
  const std::unique_ptr<GENERAL_NAMES, freed_by<GENERAL_NAMES_free>> names(GENERAL_NAMES_new());
  const auto add = [&](int kind, const std::string& text) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, kind, text.c_str(), 0);
    require_openssl(name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0);
  };
  if (request.identity) {
    add(GEN_URI, *request.identity);
  }
  for (const std::string& host : request.hosts) {
    add(is_ip_address(host) ? GEN_IPADD : GEN_DNS, host);
  }
  require_openssl(X509_add1_ext_i2d(&draft, NID_subject_alt_name, names.get(), 0, 0) == 1);
}

void sign_and_write(X509& draft, X509& issuer, EVP_PKEY& issuer_key,
                    const std::filesystem::path& file) {
  require_openssl(X509_set_issuer_name(&draft, X509_get_subject_name(&issuer)) == 1);
  extend(draft, issuer, NID_subject_key_identifier, "hash");
  extend(draft, issuer, NID_authority_key_identifier, "keyid,issuer");
  require_openssl(X509_sign(&draft, &issuer_key, nullptr) > 0);
  write_new_pem(file, for_anyone, [&](BIO* output) { return PEM_write_bio_X509(output, &draft); });
}

} // namespace

void make_authority(const certificate_request& request) {
  const owned_key key = read_or_make_key(request.files.key);
  const owned_certificate draft = draft_certificate(request, *key);
  extend(*draft, *draft, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  extend(*draft, *draft, NID_key_usage, "critical,keyCertSign,cRLSign");
  sign_and_write(*draft, *draft, *key, request.files.certificate);
}

void issue_certificate(const certificate_request& request,
                       const config::certificate_files& authority) {
  const owned_certificate issuer = std::move(read_certificates(authority.certificate).front());
  const owned_key issuer_key = read_key(authority.key);
  require_current(*issuer, authority.certificate);
  require_pair(*issuer, *issuer_key, authority);

  const owned_key key = read_or_make_key(request.files.key);
  const owned_certificate draft = draft_certificate(request, *key);
  extend(*draft, *issuer, NID_basic_constraints, "critical,CA:FALSE");
  extend(*draft, *issuer, NID_key_usage, "critical,digitalSignature");
  extend(*draft, *issuer, NID_ext_key_usage,
         request.identity ? "serverAuth,clientAuth" : "serverAuth");
  add_alternative_names(*draft, request);
  sign_and_write(*draft, *issuer, *issuer_key, request.files.certificate);
}

std::set<std::string> hosts_left_out(const certificate_request& request) {
  const owned_certificate held = std::move(read_certificates(request.files.certificate).front());
  std::set<std::string> hosts = request.hosts;
  std::erase_if(hosts, [&](const std::string& host) {
    return X509_check_ip_asc(held.get(), host.c_str(), 0) == 1 ||
           X509_check_host(held.get(), host.data(), host.size(), 0, nullptr) == 1;
  });
  return hosts;
}

} // namespace troupe::transport::tls

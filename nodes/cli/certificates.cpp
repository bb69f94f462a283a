#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <memory>

#include "messages/base/file.hpp"
#include "messages/base/random.hpp"
#include "messages/base/text.hpp"
#include "messages/base/tls.hpp"
#include "messages/base/units.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

constexpr uint32_t authority_days = 3650;

/// Valid from a little before now, for machines whose clocks are behind.
constexpr long backdating_seconds = 3600;

struct KeyPair {
  Key key;
  Certificate certificate;  ///< Null if it has none yet.
};

/// Null if there is no such file.
template <class Object, class Reader>
Result<std::shared_ptr<Object>> read_pem(const std::string& path, Reader read,
                                         void (*release)(Object*)) {
  const auto text = read_file(path, 1 * mib);
  if (!text && text.error().code == Code::not_found) return nullptr;
  if (!text) return fail(text.error());
  const Buffer in(BIO_new_mem_buf(text->data(), static_cast<int>(text->size())), BIO_free);
  if (Object* object = read(in.get(), nullptr, nullptr, nullptr)) {
    return std::shared_ptr<Object>(object, release);
  }
  return fail(Code::invalid, "cannot read {}: {}", path, take_tls_error());
}

template <class Writer>
Result<> write_pem(const std::string& path, mode_t mask, Writer write) {
  const Buffer out(BIO_new(BIO_s_mem()), BIO_free);
  if (write(out.get()) != 1) return fail(Code::internal, take_tls_error());
  char* data = nullptr;
  const long size = BIO_get_mem_data(out.get(), &data);
  return replace_file(path, {data, static_cast<size_t>(size)}, 0666 & ~mask);
}

Result<KeyPair> open_key_pair(const std::string& stem) {
  WEIR_LET(certificate, read_pem<X509>(stem + ".pem", PEM_read_bio_X509, X509_free));
  WEIR_LET(key, read_pem<EVP_PKEY>(stem + ".key", PEM_read_bio_PrivateKey, EVP_PKEY_free));
  if (certificate && (!key || X509_check_private_key(certificate.get(), key.get()) != 1)) {
    return fail(Code::invalid, "{0}.key is missing, or is not the key of {0}.pem", stem);
  }
  if (!key) {
    key = Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
    WEIR_TRY(write_pem(stem + ".key", 0077, [&](BIO* out) {
      return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    }));
  }
  return KeyPair{key, certificate};
}

Result<std::string> alternative_names(const std::vector<std::string>& hosts) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    ASN1_OCTET_STRING* address = a2i_IPADDRESS(host.c_str());
    names.push_back((address != nullptr ? "IP:" : "DNS:") + host);
    const bool well_formed =
        address != nullptr ||
        (!host.empty() && to_lower(host).find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789.-_*") == std::string::npos);
    ASN1_OCTET_STRING_free(address);
    if (!well_formed) {
      return fail(Code::invalid, quote(host) + " is not a host name or an IP address");
    }
  }
  return join(names, ",");
}

/// Replaces the owner's certificate, keeping its subject. `names` may be empty to keep those too.
Result<> sign(KeyPair& owner, const KeyPair& issuer, const std::string& common_name,
              const std::string& names, uint32_t days) {
  const bool authority = &owner == &issuer;
  const Certificate old = owner.certificate;
  const Certificate made(X509_new(), X509_free);
  X509* fresh = made.get();
  X509_set_version(fresh, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(fresh), SystemRandom().next() | 1U);
  X509_gmtime_adj(X509_getm_notBefore(fresh), -backdating_seconds);
  X509_time_adj_ex(X509_getm_notAfter(fresh), static_cast<int>(days), 0, nullptr);
  X509_set_pubkey(fresh, owner.key.get());
  bool sound =
      (old ? X509_set_subject_name(fresh, X509_get_subject_name(old.get()))
           : X509_NAME_add_entry_by_txt(X509_get_subject_name(fresh), "CN", MBSTRING_UTF8,
                                        reinterpret_cast<const unsigned char*>(common_name.c_str()),
                                        -1, -1, 0)) == 1;
  X509* signer = authority ? fresh : issuer.certificate.get();
  X509_set_issuer_name(fresh, X509_get_subject_name(signer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer, fresh, nullptr, nullptr, 0);
  const auto extend = [&](int kind, const std::string& value) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str());
    sound = sound && extension != nullptr && X509_add_ext(fresh, extension, -1) == 1;
    X509_EXTENSION_free(extension);
  };
  extend(NID_basic_constraints, authority ? "critical,CA:TRUE" : "critical,CA:FALSE");
  extend(NID_key_usage, authority ? "critical,keyCertSign,cRLSign" : "critical,digitalSignature");
  extend(NID_subject_key_identifier, "hash");
  if (!authority) {
    extend(NID_authority_key_identifier, "keyid");
    extend(NID_ext_key_usage, "serverAuth,clientAuth");
    if (names.empty()) {
      const int kept = X509_get_ext_by_NID(old.get(), NID_subject_alt_name, -1);
      sound = sound && X509_add_ext(fresh, X509_get_ext(old.get(), kept), -1) == 1;
    } else {
      extend(NID_subject_alt_name, names);
    }
  }
  if (!sound || X509_sign(fresh, issuer.key.get(), EVP_sha256()) <= 0) {
    return fail(Code::invalid, "cannot make a certificate for {}: {}", common_name,
                take_tls_error());
  }
  owner.certificate = made;
  return {};
}

Result<std::string> save(const KeyPair& owner, const std::string& stem, uint32_t days) {
  WEIR_TRY(write_pem(stem + ".pem", 0022,
                     [&](BIO* out) { return PEM_write_bio_X509(out, owner.certificate.get()); }));
  return fmt::format("{0}.pem is valid for {1} days; its key is {0}.key\n", printable(stem), days);
}

/// Makes what is missing and renews what is asked for. Keys are kept, so a renewal replaces one
/// file and old certificates stay valid. Returns a line for each file that it wrote.
Result<std::string> issue_certificates(const CertsFlags& flags) {
  if (flags.name == "ca") {
    return fail(Code::invalid, "'ca' is the authority's name; renew that with --renew-ca");
  }
  WEIR_LET(given_names, alternative_names(flags.hosts));
  WEIR_TRY(make_directories(flags.directory));
  std::string report;
  WEIR_LET(authority, open_key_pair(flags.directory + "/ca"));
  if (!authority.certificate || flags.renew_authority) {
    WEIR_TRY(sign(authority, authority, "Weir CA " + SystemRandom().id().hex().substr(0, 8), "",
                  authority_days));
    WEIR_LET(line, save(authority, flags.directory + "/ca", authority_days));
    report += line;
  }
  if (flags.name.empty()) {
    return report.empty() ? "the authority exists; give a NAME for a node's certificate\n" : report;
  }

  const std::string stem = flags.directory + '/' + flags.name;
  WEIR_LET(node, open_key_pair(stem));
  WEIR_LET(default_names, alternative_names({flags.name, "localhost", "127.0.0.1", "::1"}));
  WEIR_TRY(sign(node, authority, flags.name,
                flags.hosts.empty() && !node.certificate ? default_names : given_names,
                flags.days));
  WEIR_LET(line, save(node, stem, flags.days));
  return report + line;
}

}  // namespace

Result<int> run_certs(const Flags& flags) {
  WEIR_TRY(issue_certificates(flags.certs).and_then(print));
  return exit_done;
}

}  // namespace weir::cli

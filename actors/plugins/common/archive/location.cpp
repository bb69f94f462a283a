#include "actors/plugins/common/archive/location.hpp"

#include <filesystem>

#include "actors/plugins/common/plugin.hpp"
#include "config/client_options.hpp"
#include "messages/model/stream.hpp"

namespace weir::archive {
namespace {

/// Empty for a directory.
std::string_view scheme_of(std::string_view root) {
  const size_t end = root.find("://");
  return end == std::string_view::npos ? "" : root.substr(0, end);
}

Result<> check_root(std::string_view root) {
  const std::string_view scheme = scheme_of(root);
  WEIR_TRY(check_no_tilde(root));
  if (scheme == "hdfs")
    return fail(Code::invalid, "write webhdfs:// and the name node's HTTP port, often 9870");
  const std::string_view rest = scheme.empty() ? root : root.substr(scheme.size() + 3);
  const std::string_view host = rest.substr(0, rest.find('/'));
  const bool known = scheme == "s3" || scheme == "webhdfs" || scheme == "swebhdfs";
  if (scheme.empty() ? !root.empty()
                     : known && !host.empty() && host.find_first_of("@?# ") == std::string::npos)
    return {};
  return fail(Code::invalid,
              "expected a directory, s3://BUCKET/PREFIX or webhdfs://HOST:PORT/PATH");
}

}  // namespace

std::vector<Option> options_with(const std::vector<Option>& own) {
  std::vector<Option> options{
      text_option("root",
                  "A directory, `s3://BUCKET/PREFIX`, or `webhdfs://HOST:PORT/PATH` (`swebhdfs` "
                  "for TLS).",
                  mandatory, check_root),
      text_option("stream", "The name of its directory under `root`.", mandatory,
                  check_by<StreamName::parse>),
      text_option("endpoint", "S3: a server other than AWS.", {}, check_http_url),
      text_option("region", "S3: the bucket's.", "us-east-1"),
      text_option("access_key", "S3: by default, keys are found as AWS's tools find them."),
      text_option("secret_key", "S3: goes with `access_key`.").as_secret(),
      text_option("session_token", "S3: for temporary keys.").as_secret(),
      flag_option("anonymous", "S3: looks for no keys."),
      text_option("user", "HDFS: whom to act as. Kerberos is not supported."),
      section_option("tls", {}, {text_option("ca", "Authorities to trust, if not the system's.")})};
  options.insert(options.begin() + 2, own.begin(), own.end());
  return options;
}

Result<> check_location(const Setting& options) {
  const std::string_view scheme = scheme_of(options["root"].text);
  if (std::error_code error;
      scheme.empty() && std::filesystem::absolute(options["root"].text, error).empty())
    return fail(Code::invalid, "cannot resolve 'root': " + error.message());
  for (const char* key :
       {"endpoint", "region", "access_key", "secret_key", "session_token", "anonymous"}) {
    if (scheme != "s3" && options[key].given &&
        !contains(std::array{"us-east-1", "false"}, options[key].text))
      return fail(Code::invalid, "'{}' is for a root that starts with s3://", key);
  }
  if (options["user"] && !scheme.ends_with("webhdfs"))
    return fail(Code::invalid, "'user' is for a root that starts with webhdfs://");
  if (options["access_key"].text.empty() != options["secret_key"].text.empty())
    return fail(Code::invalid, "'access_key' and 'secret_key' go together");
  if (options["access_key"] && options["anonymous"].flag())
    return fail(Code::invalid, "'anonymous' takes no 'access_key'");
  return {};
}

std::string location_of(const Setting& options) {
  std::string root = options["root"].text;
  std::error_code ignored;
  if (scheme_of(root).empty()) root = std::filesystem::absolute(root, ignored).lexically_normal();
  while (root.ends_with('/')) root.pop_back();
  return root + '/' + options["stream"].text;
}

ObjectStore::Opener opener_of(const Setting& options, Reactor* reactor) {
  return [options, reactor, location = location_of(options)] {
    const std::string_view scheme = scheme_of(location);
    if (scheme.empty()) return directory_store(location);
    const std::string rest = location.substr(scheme.size() + 3);
    if (scheme == "s3") return s3_store(rest, options, *reactor);
    return webhdfs_store((scheme == "webhdfs" ? "http://" : "https://") + rest, options, *reactor);
  };
}

}  // namespace weir::archive

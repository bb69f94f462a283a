#include "actors/io/object_store/aws_credentials.hpp"

#include <fmt/core.h>
#include <pugixml.hpp>

#include <map>

#include "config/client_options.hpp"
#include "config/substitute.hpp"
#include "messages/base/file.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

/// AWS has the next keys ready five minutes before these end.
constexpr Duration renewal_margin = 4min;
constexpr Duration renewal_interval = 5s;

using AwsSettings = std::map<std::string, std::string>;

std::string variable(const std::string& name, const std::string& otherwise = "") {
  const std::string value = process_variable(name).value_or("");
  return value.empty() ? otherwise : value;
}

/// Adds the settings of an INI file's section. A home that the node may not enter has none.
void add_section(const std::string& path, const std::string& section, AwsSettings& profile) {
  const std::string text = read_file(path, 16 * mib).value_or("");
  std::string_view rest = text;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  for (bool is_inside = false; !rest.empty();) {
    std::string_view line = trim(take_until(rest, '\n'));
    if (line.starts_with('[')) {
      line.remove_prefix(1);
      const std::string_view name = trim(take_until(line, ']'));
      is_inside =
          name == section || (name.starts_with("profile ") && trim(name.substr(8)) == section);
      if (is_inside) profile["section"] = section;
    } else if (is_inside) {
      const std::string key = to_lower(trim(take_until(line, '=')));
      profile[key] = trim(line.substr(0, std::min(line.find(" #"), line.find(" ;"))));
    }
  }
}

Result<AwsKeys> checked_keys(AwsKeys keys) {
  if (keys.access_key.empty() || keys.secret_key.empty())
    return fail(Code::unavailable, "it lacks the access key or its secret");
  WEIR_TRY(check_header_value(keys.access_key + keys.session_token));
  return keys;
}

/// As the services of containers and of instances give them.
Result<AwsKeys> keys_in_json(const Result<HttpClient::Answer>& answer) {
  WEIR_TRY(answer);
  if (!answer->ok()) return fail(Code::unavailable, "it answers {}", answer->status);
  AwsSettings facts;
  WEIR_TRY(flatten_json(answer->body, [&](std::string_view name, const Value& value) {
    facts[std::string(name)] = to_text(value);
  }));
  return checked_keys({facts["AccessKeyId"], facts["SecretAccessKey"], facts["Token"],
                       parse_timestamp(facts["Expiration"]).value_or(Timestamp::max())});
}

Result<AwsKeys> from(const char* place, const Result<AwsKeys>& found) {
  if (found) return found;
  return fail(Code::unavailable, "no keys for S3 from {}: {}", place, found.error().message);
}

}  // namespace

AwsCredentials::AwsCredentials(Setting options, Reactor& reactor)
    : options_(std::move(options)),
      sts_(reactor,
           {.ca = options_["tls"]["ca"].text, .max_answer_bytes = 1 * mib, .timeout = 15s}),
      nearby_(reactor, {.max_answer_bytes = 1 * mib, .timeout = 2s, .shuns_proxies = true}) {}

Result<AwsKeys> AwsCredentials::keys(Timestamp now) {
  const bool is_usable = keys_ && now < keys_->expires;
  const bool is_due = is_doubted_ || (keys_ && now + renewal_margin >= keys_->expires);
  if (is_usable && (!is_due || std::chrono::abs(now - looked_) < renewal_interval)) return *keys_;
  looked_ = now;
  is_doubted_ = false;
  Result<AwsKeys> found = find();
  if (is_usable && (!found || found->access_key.empty())) return *keys_;
  if (found) keys_ = *found;
  return found;
}

Result<AwsKeys> AwsCredentials::find() {
  if (options_["anonymous"].flag() || options_["access_key"])
    return AwsKeys{options_["access_key"].text, options_["secret_key"].text,
                   options_["session_token"].text};
  if (const std::string key = variable("AWS_ACCESS_KEY_ID"); !key.empty())
    return from("the environment", checked_keys({key, variable("AWS_SECRET_ACCESS_KEY"),
                                                 variable("AWS_SESSION_TOKEN")}));
  if (const std::string file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty())
    return from("the web identity", from_web_identity(file, variable("AWS_ROLE_ARN")));
  for (const auto& [place, look] : {std::pair{"the profile", &AwsCredentials::from_profile},
                                    {"the container's role", &AwsCredentials::from_container},
                                    {"the instance's role", &AwsCredentials::from_instance}}) {
    WEIR_LET(found, from(place, (this->*look)()));
    if (!found.access_key.empty()) return found;
  }
  return AwsKeys();
}

Result<AwsKeys> AwsCredentials::from_profile() {
  const std::string name = variable("AWS_PROFILE", "default");
  const std::string home = variable("HOME") + "/.aws/";
  AwsSettings profile;
  add_section(variable("AWS_CONFIG_FILE", home + "config"), name, profile);
  add_section(variable("AWS_SHARED_CREDENTIALS_FILE", home + "credentials"), name, profile);
  if (profile.empty() && name != "default")
    return fail(Code::unavailable, "no file that the node can read has {}", quote(name));
  if (profile.contains("web_identity_token_file"))
    return from_web_identity(profile["web_identity_token_file"], profile["role_arn"]);
  if (profile.contains("aws_access_key_id") && !profile.contains("role_arn"))
    return checked_keys({profile["aws_access_key_id"], profile["aws_secret_access_key"],
                         profile["aws_session_token"]});
  for (const char* key : {"role_arn", "credential_process", "sso_session", "sso_start_url"}) {
    if (profile.contains(key))
      return fail(Code::unavailable, "{} has '{}', which Weir does not support", quote(name), key);
  }
  return AwsKeys();
}

Result<AwsKeys> AwsCredentials::from_web_identity(const std::string& token_file,
                                                  const std::string& role) {
  WEIR_LET(token, read_file(token_file, 1 * mib));
  const std::string usual =
      fmt::format("https://sts.{}.amazonaws.com", variable("AWS_REGION", options_["region"].text));
  WEIR_LET(
      answer,
      sts_.send_and_wait(
          {"POST",
           variable("AWS_ENDPOINT_URL_STS", usual),
           {},
           fmt::format("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&"
                       "RoleSessionName={}&WebIdentityToken={}",
                       url_encoded(role), url_encoded(variable("AWS_ROLE_SESSION_NAME", "weir")),
                       url_encoded(trim(token)))}));
  pugi::xml_document document;
  document.load_buffer(answer.body.data(), answer.body.size());
  const pugi::xml_node root = document.first_child();
  if (!answer.ok())
    return fail(Code::unavailable, "STS answered {} {}: {}", answer.status,
                printable(root.child("Error").child_value("Code")),
                printable(root.child("Error").child_value("Message")));
  const pugi::xml_node given = root.child("AssumeRoleWithWebIdentityResult").child("Credentials");
  WEIR_LET(expires, parse_timestamp(given.child_value("Expiration")));
  return checked_keys({given.child_value("AccessKeyId"), given.child_value("SecretAccessKey"),
                       given.child_value("SessionToken"), expires});
}

Result<AwsKeys> AwsCredentials::from_container() {
  const std::string path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  HttpClient::Request request{"GET", path.empty() ? variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                                  : "http://169.254.170.2" + path};
  if (request.url.empty()) return AwsKeys();
  WEIR_LET(origin, origin_of(request.url));
  const std::string host = origin.substr(0, origin.rfind(':'));
  if (!request.url.starts_with("https://") &&
      !contains(std::array{"127.0.0.1", "localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                           "[fd00:ec2::23]"},
                host))
    return fail(Code::unavailable, "{} is not on this host, so it needs https", origin);
  const std::string token_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  WEIR_LET(token, token_file.empty() ? variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")
                                     : read_file(token_file, 1 * mib));
  WEIR_TRY(check_header_value(trim(token)));
  if (!token.empty()) request.headers = {"Authorization: " + std::string(trim(token))};
  return keys_in_json(nearby_.send_and_wait(std::move(request)));
}

Result<AwsKeys> AwsCredentials::from_instance() {
  // An instance's keys are good only at AWS, and must not go to another's server.
  const std::string origin = origin_of(options_["endpoint"].text).value_or(".amazonaws.com:");
  std::string service = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                 fits("*.amazonaws.com:*", origin) ? "http://169.254.169.254" : "");
  if (service.empty() || to_lower(variable("AWS_EC2_METADATA_DISABLED")) == "true")
    return AwsKeys();
  service += service.ends_with('/') ? "latest/" : "/latest/";
  const auto session = nearby_.send_and_wait(
      {"PUT", service + "api/token", {"X-aws-ec2-metadata-token-ttl-seconds: 60"}});
  if (!session || !session->ok() || !check_header_value(session->body)) return AwsKeys();
  HttpClient::Request request{"GET",
                              service + "meta-data/iam/security-credentials/",
                              {"X-aws-ec2-metadata-token: " + session->body}};
  WEIR_LET(role, nearby_.send_and_wait(request));
  if (role.status == 404) return AwsKeys();
  request.url += url_encoded(trim(role.body), "+=,@");
  return keys_in_json(role.ok() ? nearby_.send_and_wait(request) : role);
}

}  // namespace weir

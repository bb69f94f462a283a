#include <fmt/core.h>

#include <set>

#include "actors/io/http/http_client.hpp"
#include "actors/io/object_store/object_store.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

class WebHdfsStore final : public ObjectStore {
 public:
  WebHdfsStore(const std::string& root, const Setting& options, Reactor& reactor)
      : host_(root.substr(0, root.find('/', root.find("//") + 2))),
        root_(root.substr(host_.size()) + '/'),
        user_(options["user"] ? "&user.name=" + url_encoded(options["user"].text) : ""),
        http_(reactor, {.ca = options["tls"]["ca"].text, .max_answer_bytes = max_file_bytes}) {}

  Result<> put(const std::string& path, std::string_view bytes, const std::string& draft,
               const Cancelled& cancelled) override {
    WEIR_TRY(call("PUT", draft, "CREATE&overwrite=true", bytes, cancelled));
    if (cancelled()) return fail(Code::interrupted, "the file was cancelled");
    auto renamed = rename(draft, path);
    if (renamed || renamed.error().code != Code::stale) return renamed;
    // HttpFS renames onto no file. While there is none, `get` and `list` find its successor.
    WEIR_LET(taken, exists(path));
    if (!taken) return fail(Code::unavailable, renamed.error().message);
    const std::string successor = path + successor_ending;
    return remove_one(successor)
        .and_then([&] { return rename(draft, successor); })
        .and_then([&] { return remove_one(path); })
        .and_then([&] { return rename(successor, path); })
        .map_error([](const Error& error) {
          return Error{Code::unavailable, error.message};
        });
  }

  Result<std::string> get(const std::string& path) override {
    Result<std::string> bytes;
    for (const std::string& name : {path, path + successor_ending, path}) {
      bytes = call("GET", name, "OPEN");
      if (bytes || bytes.error().code != Code::not_found) break;
    }
    return bytes;
  }

  Result<std::vector<std::string>> list(const std::string& directory) override {
    const auto listing = call("GET", directory, "LISTSTATUS");
    if (!listing && listing.error().code == Code::not_found) return {};
    if (!listing) return fail(listing.error());
    auto names = json_texts(*listing, "FileStatuses/FileStatus/pathSuffix");
    if (!names) return not_webhdfs();
    std::set<std::string> files;
    for (const std::string& name : *names)
      files.insert(name.ends_with(successor_ending) ? name.substr(0, name.rfind('.')) : name);
    return std::vector(files.begin(), files.end());
  }

  Result<> make_directory(const std::string& directory) override {
    WEIR_LET(made, call("PUT", directory, "MKDIRS").and_then(boolean_in));
    return made ? Result<>() : fail(Code::unavailable, "HDFS did not create " + directory);
  }

  Result<> remove(const std::string& path) override {
    WEIR_TRY(remove_one(path + successor_ending));
    return remove_one(path);
  }

 private:
  static constexpr const char* successor_ending = ".next";

  static Failure not_webhdfs() {
    return fail(Code::unavailable, "the address does not answer as WebHDFS does");
  }

  /// Some failures are answered with 200 and this.
  static Result<bool> boolean_in(std::string body) {
    std::erase_if(body, [](char c) { return c == ' ' || c == '\n' || c == '\r'; });
    if (body == R"({"boolean":true})") return true;
    if (body == R"({"boolean":false})") return false;
    return not_webhdfs();
  }

  /// `Code::stale` if it is refused without a reason. A name node's success has no body.
  Result<> rename(const std::string& from, const std::string& to) {
    WEIR_LET(body,
             call("PUT", from,
                  "RENAME&renameoptions=OVERWRITE&destination=" + url_encoded(root_ + to, "/")));
    WEIR_LET(renamed, body.empty() ? true : boolean_in(body));
    return renamed ? Result<>() : fail(Code::stale, "HDFS did not rename {} to {}", from, to);
  }

  Result<bool> exists(const std::string& path) {
    const auto status = call("GET", path, "GETFILESTATUS");
    if (status || status.error().code == Code::not_found) return status.has_value();
    return fail(status.error());
  }

  Result<> remove_one(const std::string& path) {
    WEIR_LET(removed, call("DELETE", path, "DELETE&recursive=true").and_then(boolean_in));
    WEIR_LET(left, removed ? false : exists(path));
    return left ? fail(Code::unavailable, "HDFS did not remove " + path) : Result<>();
  }

  /// The name node sends whatever carries a file's bytes on to a data node.
  Result<std::string> call(const std::string& method, const std::string& path,
                           const std::string& operation, std::string_view body = {},
                           const Cancelled& cancelled = {}) {
    HttpClient::Request request{method,
                                fmt::format("{}/webhdfs/v1{}?op={}{}", host_,
                                            url_encoded(root_ + path, "/"), operation, user_),
                                {"Content-Type: application/octet-stream"}};
    auto answer = http_.send_and_wait(request);
    if (answer && !answer->redirect.empty()) {
      if (host_.starts_with("https:") && !answer->redirect.starts_with("https:"))
        return fail(Code::unavailable, "the name node names a data node without TLS");
      request.url = answer->redirect;
      request.body = body;
      answer = http_.send_and_wait(std::move(request), cancelled).map_error([](const Error& error) {
        return error.within("a data node");
      });
    } else if (answer && answer->ok() && !body.empty()) {
      return fail(Code::unavailable, "the name node did not say where to send the file");
    }
    if (!answer) return fail(answer.error());
    if (answer->ok()) return std::move(answer->body);
    if (answer->status == 413) return fail(refused_as_too_large("HDFS"));
    const auto says = [&](const std::string& key) {
      const std::string text = join(
          json_texts(answer->body, "RemoteException/" + key).value_or(std::vector<std::string>()),
          "");
      return printable(text.substr(0, text.find('\n')));
    };
    return fail(
        says("exception") == "FileNotFoundException" ? Code::not_found : Code::unavailable,
        fmt::format("HDFS answered {} {}: {}", answer->status, says("exception"), says("message")));
  }

  std::string host_;
  std::string root_;
  std::string user_;
  HttpClient http_;
};

}  // namespace

std::unique_ptr<ObjectStore> webhdfs_store(const std::string& root, const Setting& options,
                                           Reactor& reactor) {
  return std::make_unique<WebHdfsStore>(root, options, reactor);
}

}  // namespace weir

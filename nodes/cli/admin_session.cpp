#include "nodes/cli/admin_session.hpp"

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"

namespace weir::cli {
namespace {

template <class Request>
void set_words(Request& request, const std::vector<std::string>& words) {
  auto list = request.initWords(wire::size_of(words));
  for (unsigned i = 0; i < list.size(); ++i) list.set(i, words[i]);
}

}  // namespace

Result<> AdminSession::dial() {
  admin_.reset();
  std::vector<std::string> causes;
  for (const std::string& node : options_.nodes) {
    auto dialled = client::Connection::dial(io_, Address::parse(node).value(), credentials_);
    if (dialled) {
      connection_ = std::move(*dialled);
      return {};
    }
    causes.push_back(dialled.error().message);
  }
  connection_.reset();
  return fail(Code::unavailable, join(causes, "\n"));
}

Result<> AdminSession::connect() {
  if (admin_) {
    auto hello = connection_->node().helloRequest();
    hello.setToken(credentials_.token);
    if (connection_->call(hello)) return {};
  }
  WEIR_TRY(dial());
  auto request = connection_->node().adminRequest();
  WEIR_LET(response, connection_->call(request));
  admin_.emplace(response.getAdmin());
  return {};
}

Result<admin::Answer> AdminSession::ask(const std::vector<std::string>& words,
                                        const std::string& input, Duration timeout) {
  auto request = admin().runRequest();
  set_words(request, words);
  request.setInput(wire::data(input));
  WEIR_LET(response, connection_->call(request, timeout));
  return weir::admin::Answer{
      response.getJson(), response.getText(), response.getHealthy(), {}, response.getWarning()};
}

std::vector<std::string> AdminSession::complete(const std::vector<std::string>& words) {
  if (!connect()) return {};
  auto request = admin().completeRequest();
  set_words(request, words);
  const auto response = connection_->call(request);
  if (!response) return {};
  return map_each(response->getCandidates(), [](auto word) { return printable(wire::view(word)); });
}

}  // namespace weir::cli

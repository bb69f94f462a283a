#pragma once

#include <functional>
#include <string>

#include "actors/io/port.hpp"

namespace weir::http {

struct Request {
  std::string method;
  std::string path;   ///< Without the query.
  std::string token;  ///< From "Authorization: Bearer", or SkyWalking's "Authentication".
  std::string host;
  std::string query;
  std::string peer;
  std::string content_type;  ///< In lower case, and without its parameters.
  std::string content_encoding;
  std::string origin;      ///< Of the web page that made it, if a browser says so.
  std::string fetch_site;  ///< A browser's Sec-Fetch-Site.
  std::string body;
  std::shared_ptr<Credit::Grant> grant;  ///< For its memory.
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::string allow = "GET, HEAD";  ///< Sent with a 405.
  std::string warning;              ///< Printable. Sent as Weir-Warning.
  std::string_view headers;         ///< Constant lines, each with its CR LF.
};

/// Called on any of the socket loop's threads, so it must not block. The reply may be answered from
/// any thread.
using Handler = std::function<void(Request, Reply<Response>)>;

/// HTTP/1.1, within the port's limits. Tokens are the handler's to check.
ListeningPort::SessionMaker sessions_of(Handler handler);

/// The token in the value of an "Authorization" header, if it has one.
std::string bearer_in(std::string_view authorization);

}  // namespace weir::http

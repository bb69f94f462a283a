#include "messages/base/result.hpp"

#include <cerrno>
#include <system_error>

namespace weir {

Remedy Error::remedy() const {
  switch (code) {
    case Code::unavailable:
    case Code::interrupted:
    case Code::full:
    case Code::denied:
    case Code::stale: return Remedy::retry;
    case Code::damaged:
    case Code::not_found:
    case Code::lease_lost:
    case Code::invalid: return Remedy::reject;
    case Code::gave_up:
    case Code::internal: break;
  }
  return Remedy::fatal;
}

Error Error::within(std::string_view context) const {
  return {code, fmt::format("{}: {}", context, message), advice};
}

Error os_error(std::string_view action) {
  const int number = errno;
  const Code code = number == ENOSPC || number == EDQUOT ? Code::full : Code::unavailable;
  return {code, fmt::format("{}: {}", action, std::generic_category().message(number))};
}

void require(bool invariant, const char* what) {
  if (!invariant) throw std::logic_error(fmt::format("broken invariant: {}", what));
}

}  // namespace weir

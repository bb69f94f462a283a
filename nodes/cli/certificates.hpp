#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "messages/base/result.hpp"

namespace weir::cli {

struct CertificateOrder {
  std::string directory;
  std::string name;                ///< Of a node; empty for the authority alone.
  std::vector<std::string> hosts;  ///< By default those that it had, else its name and loopback.
  uint32_t days = 365;
  bool renew_authority = false;
};

/// Makes what is missing and renews what is ordered. Keys are kept, so a renewal replaces one file
/// and old certificates stay valid. Returns a line for each file that it wrote.
Result<std::string> issue_certificates(const CertificateOrder& order);

}  // namespace weir::cli

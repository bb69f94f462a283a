#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {

int ask_apm(const client::ConnectionOptions& connection, const std::string& report,
            const std::vector<std::pair<std::string, std::string>>& parameters, bool json) {
  const Result<> shown = AdminSession(connection).ask_apm(report, parameters, json);
  return shown ? exit_done : report_failure(shown.error());
}

}  // namespace weir::cli

#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {

Result<int> run_apm(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags));
  AdminSession session(connection);
  WEIR_TRY(session.dial());
  auto request = session.connection().node().apmRequest();
  request.setReport(flags.command);
  request.setJson(flags.json);
  wire::fill(request.initParameters(wire::size_of(flags.parameters)), flags.parameters,
             [](auto out, const auto& one) {
               out.setName(one.first);
               out.setValue(one.second);
             });
  WEIR_LET(response, session.connection().call(request, 2 * AdminSession::command_timeout));
  WEIR_TRY(print(wire::view(response.getAnswer())));
  if (response.getWarning().size() > 0) complain(wire::view(response.getWarning()));
  return exit_done;
}

}  // namespace weir::cli

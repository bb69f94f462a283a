#include "config/satellite.hpp"
#include "messages/base/file.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {

int import_satellite(const std::string& path) {
  const auto imported = read_file(path, 16 * mib).and_then([&](const std::string& text) {
    return weir::import_satellite(text, path, process_variable);
  });
  if (!imported) {
    complain(imported.error().message);
    return exit_usage;
  }
  for (const std::string& note : imported->notes) complain(note);
  if (print_or_complain(imported->yaml) != exit_done) return exit_failed;
  const auto checked = parse_config(imported->yaml, "the result", {catalog_of(builtin_plugins())});
  if (!checked) complain(checked.error().message);
  return checked ? exit_done : exit_failed;
}

}  // namespace weir::cli

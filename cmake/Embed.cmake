# Gives a target the definition of console_assets(), with each file under its path below `root`,
# or else under its name. The assembler reads the files, so a change to one costs a second.
function(weir_embed target root)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/console_assets.cpp")
  set(index 0)
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH name "${root}" "${file}")
    if(name MATCHES "^\\.\\./")
      cmake_path(GET file FILENAME name)
    endif()
    math(EXPR index "${index} + 1")
    set(label "weir_asset_${index}")
    string(APPEND blobs
      "asm(\".pushsection .rodata; ${label}: .incbin \\\"${file}\\\"; ${label}_end: .popsection\");\n"
      "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${label}[], ${label}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${label}, ${label}_end}},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "nodes/http/assets.hpp"
@blobs@
std::span<const weir::http::Asset> weir::http::console_assets() {
  static const Asset all[]{
@entries@  };
  return all;
}
]])
  add_library(${target} OBJECT "${source}")
  weir_strict(${target})
  target_link_libraries(${target} PRIVATE weir_messages)
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${ARGN}")
  # ccache does not see what the assembler reads.
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "" UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endfunction()

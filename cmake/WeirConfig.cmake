# find_package(Weir) gives Weir::client. It is a static library, so its own libraries are found too.
include(CMakeFindDependencyMacro)
enable_language(C) # Cap'n Proto's package probes with it.
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(CapnProto)
find_dependency(fmt)
find_dependency(OpenSSL)
find_dependency(spdlog)
find_dependency(tl-expected)
find_dependency(ZLIB)
pkg_check_modules(xxhash REQUIRED QUIET IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED QUIET IMPORTED_TARGET libzstd)
include("${CMAKE_CURRENT_LIST_DIR}/WeirTargets.cmake")

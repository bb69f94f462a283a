cmake_minimum_required(VERSION 3.25)
project(Weir VERSION 0.2.0 LANGUAGES C CXX) # Cap'n Proto's package probes with C.

option(WEIR_TESTS "Build the tests, the simulator and the benchmarks" ON)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

add_subdirectory(messages)
add_subdirectory(persistence)
add_subdirectory(config)
add_subdirectory(actors)
add_subdirectory(nodes)
include(cmake/Package.cmake)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(sim)
  add_subdirectory(tests)
endif()

weir_library(weir_simulator STATIC simulator/*.cpp)
target_link_libraries(weir_simulator PUBLIC weir_node PRIVATE "${WEIR_CAF_CORE}")

add_executable(weir-sim sim_main.cpp)
weir_strict(weir-sim)
target_link_libraries(weir-sim PRIVATE weir_simulator CLI11::CLI11)

weir_library(weir_trials STATIC fuzz/*.cpp)
target_link_libraries(weir_trials PUBLIC weir_node)

add_library(weir_fuzz_entry OBJECT fuzz_main.cpp)
weir_strict(weir_fuzz_entry)
target_link_libraries(weir_fuzz_entry PRIVATE weir_trials)
if(WEIR_SANITIZE MATCHES fuzzer-no-link)
  add_executable(weir-fuzz $<TARGET_OBJECTS:weir_fuzz_entry>)
  target_link_libraries(weir-fuzz PRIVATE weir_trials -fsanitize=fuzzer)
endif()

weir_library(weir_benchmarks STATIC bench/*.cpp)
target_link_libraries(weir_benchmarks PUBLIC weir_actors weir_client PRIVATE PkgConfig::snappy PkgConfig::kafka)

add_executable(weir-bench bench_main.cpp)
weir_strict(weir-bench)
target_link_libraries(weir-bench PRIVATE weir_benchmarks)
add_dependencies(weir-bench weir)

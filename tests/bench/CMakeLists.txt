# Programs that the benchmarks run, built into test-bin.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
include_directories(${PROJECT_SOURCE_DIR})

ringside_add_subfolders()

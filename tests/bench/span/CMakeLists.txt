# The cost of recording, beside its peers. tests/bench/spans.py runs these.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(lttng REQUIRED IMPORTED_TARGET lttng-ust)

add_executable(span_bench span_bench.cc lttng_probes.c)
target_link_libraries(span_bench PRIVATE ringside::client PkgConfig::lttng Threads::Threads
                      ${CMAKE_DL_LIBS})
# Otherwise where a loop happens to lie decides a comparison of cycles.
target_compile_options(span_bench PRIVATE -falign-functions=64 -falign-loops=64)

add_executable(attach_bench attach_bench.cc)
target_link_libraries(attach_bench PRIVATE ringside::client Threads::Threads)

set(RINGSIDE_OPENTELEMETRY_DIR "" CACHE PATH "An install of OpenTelemetry C++, to compare with")
if(EXISTS ${RINGSIDE_OPENTELEMETRY_DIR}/include/opentelemetry)
  add_executable(opentelemetry_bench opentelemetry_bench.cc)
  target_include_directories(opentelemetry_bench SYSTEM PRIVATE
                             ${RINGSIDE_OPENTELEMETRY_DIR}/include)
  target_link_directories(opentelemetry_bench PRIVATE ${RINGSIDE_OPENTELEMETRY_DIR}/lib)
  target_link_libraries(opentelemetry_bench PRIVATE opentelemetry_trace opentelemetry_resources
                        opentelemetry_common Threads::Threads)
  # Its libraries need the newer C++ runtime that lies beside them.
  target_link_options(opentelemetry_bench PRIVATE LINKER:--allow-shlib-undefined)
endif()

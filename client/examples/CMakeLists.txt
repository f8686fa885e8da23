# Programs instrumented as a user would do it.

find_package(Threads REQUIRED)

file(GLOB engine_sources CONFIGURE_DEPENDS engine/*.cc)
add_executable(ringside-example-engine ${engine_sources})
target_include_directories(ringside-example-engine PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ringside-example-engine PRIVATE ringside::client Threads::Threads)

add_executable(ringside-example-sieve sieve.c)
target_link_libraries(ringside-example-sieve PRIVATE ringside::client)

set_target_properties(ringside-example-engine ringside-example-sieve PROPERTIES
                      BUILD_RPATH_USE_ORIGIN ON)

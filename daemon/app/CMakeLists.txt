ringside_library(app ringside_api ringside_ingest ringside_export ringside_cli ringside_web
                 ringside::spdlog)
target_compile_definitions(ringside_app PRIVATE RINGSIDE_VERSION="${PROJECT_VERSION}"
                           RINGSIDE_HOOKS_DIR="${RINGSIDE_HOOKS_DIR}")

add_executable(ringside_program main.cc)
set_target_properties(ringside_program PROPERTIES OUTPUT_NAME ringside)
target_link_libraries(ringside_program PRIVATE ringside_app)
# Shared dependencies and sanitizers bring a C++ library, and a process must have only one.
if(RINGSIDE_DEPENDENCY_SUFFIX STREQUAL ".a" AND NOT RINGSIDE_SANITIZE)
  target_link_options(ringside_program PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS ringside_program)

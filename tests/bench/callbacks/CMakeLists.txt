if(NOT TARGET ringside_torch)
  return()
endif()

add_library(hook_switch MODULE hook_switch.cc)
target_link_libraries(hook_switch PRIVATE ringside_linking)
set_target_properties(hook_switch PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

# The client library.

add_library(ringside_layout INTERFACE)
target_include_directories(ringside_layout INTERFACE ${PROJECT_SOURCE_DIR})

if(RINGSIDE_BUILD_DAEMON)
  ringside_add_subfolders()
endif()

# The PyTorch hooks, which ship inside the Python package. They include no header of PyTorch's and
# bring their own hidden C++ library, so that they load into any process.

if(NOT TARGET ringside_python)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ringside_torch MODULE ${sources})
target_link_libraries(ringside_torch PRIVATE ringside_linking)
target_link_options(ringside_torch PRIVATE -static-libstdc++ LINKER:--gc-sections
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
ringside_python_library(ringside_torch)
add_dependencies(ringside_python ringside_torch)

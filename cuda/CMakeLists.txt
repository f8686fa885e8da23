# The CUDA collector, NVTX and StreamSpan. They need the Toolkit's headers, and link to none of it.

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(RINGSIDE_CUPTI_INCLUDE_DIR cupti_activity.h
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
endif()
if(NOT CUDAToolkit_FOUND OR NOT RINGSIDE_CUPTI_INCLUDE_DIR)
  message(STATUS "No CUDA Toolkit 12 or later with CUPTI: leaving out the CUDA collector, NVTX "
                 "ranges, StreamSpan and their tests (set CUDAToolkit_ROOT to find one)")
  return()
endif()

add_library(ringside_cuda_headers INTERFACE)
target_include_directories(ringside_cuda_headers SYSTEM INTERFACE
                           ${CUDAToolkit_INCLUDE_DIRS} ${RINGSIDE_CUPTI_INCLUDE_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ringside_cuda SHARED ${sources})
add_library(ringside::cuda ALIAS ringside_cuda)
target_include_directories(ringside_cuda PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ringside_cuda PUBLIC ringside::client PRIVATE
                      $<BUILD_INTERFACE:ringside_cuda_headers> $<BUILD_INTERFACE:ringside_linking>
                      Threads::Threads)
# It lives in programs that have any libstdc++ or none, and CUPTI and NVTX keep its addresses.
target_link_options(ringside_cuda PRIVATE -static-libstdc++ LINKER:--gc-sections,-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ringside_cuda PROPERTIES
                      EXPORT_NAME cuda
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${RINGSIDE_HOOKS_DIR}
                      BUILD_RPATH_USE_ORIGIN ON
                      INSTALL_RPATH "$ORIGIN/..")

install(TARGETS ringside_cuda EXPORT ringside LIBRARY DESTINATION ${RINGSIDE_HOOKS_DIR})
install(DIRECTORY include/ringside TYPE INCLUDE)

cmake_minimum_required(VERSION 3.22)
project(ringside VERSION 0.1.0 LANGUAGES C CXX)

option(RINGSIDE_BUILD_DAEMON "Build the ringside program and its hooks, not just the client"
       ${PROJECT_IS_TOP_LEVEL})
option(RINGSIDE_BUILD_TESTS "Build the tests and benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(deploy/cmake/toolchain.cmake)
include(deploy/cmake/targets.cmake)

add_subdirectory(client)
if(RINGSIDE_BUILD_DAEMON)
  include(deploy/cmake/dependencies.cmake)
  add_subdirectory(proto)
  add_subdirectory(daemon)
  add_subdirectory(cuda)
endif()
if(RINGSIDE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

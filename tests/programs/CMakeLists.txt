# Each NAME.cc or NAME.c is a program for the end-to-end tests, built as test-bin/NAME.

find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES BUILD_RPATH_USE_ORIGIN ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ringside::client Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

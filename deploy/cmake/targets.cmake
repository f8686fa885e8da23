# One folder, one target.

# Builds the .cc files of the current folder as ringside_<name>, linked to the given targets.
function(ringside_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(ringside_${name} STATIC ${sources})
  target_include_directories(ringside_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(ringside_${name} PUBLIC ${ARGN})
  add_dependencies(ringside_${name} include_order)
  if(name MATCHES "^(ingest|stats|recorder)$")
    # At -O2 alone, GCC vectorizes only loops of a fixed length.
    target_compile_options(ringside_${name} PRIVATE -ftree-vectorize)
  endif()
  if(RINGSIDE_SANITIZE AND name MATCHES "^(model|ingest|stats|recorder|store)$")
    target_compile_options(ringside_${name} PRIVATE -O1
                           $<$<STREQUAL:${RINGSIDE_SANITIZE},address>:-fsanitize=fuzzer-no-link>)
  endif()
endfunction()

# Builds the *_test.cc files of the current folder as one program, linked to the given targets.
function(ringside_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name}_test PRIVATE
                             RINGSIDE_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  # Optimising test bodies triples their compile time and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE GTest::gmock_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# ringside_fuzzer(NAME RUNS n LINK targets...) builds NAME_fuzzer.cc. With the address sanitizer it
# is a libFuzzer program, and the test fuzz_NAME runs it on n seeded inputs. Other builds only
# compile it, on request.
function(ringside_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" RUNS LINK)
  if(RINGSIDE_SANITIZE STREQUAL "address")
    add_executable(${name}_fuzzer ${name}_fuzzer.cc)
    set_target_properties(${name}_fuzzer PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
    target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz_${name} COMMAND ${name}_fuzzer -seed=1 -runs=${fuzzer_RUNS} -verbosity=0
             -len_control=0)
  else()
    add_library(${name}_fuzzer OBJECT EXCLUDE_FROM_ALL ${name}_fuzzer.cc)
  endif()
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_fuzzer PRIVATE ${fuzzer_LINK})
endfunction()

# Adds each subfolder that has a CMakeLists.txt.
function(ringside_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

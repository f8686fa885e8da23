# Finds and redirects the functions of loaded libraries, for the PyTorch and the CUDA hooks.

add_library(ringside_linking STATIC loaded_objects.cc)
target_include_directories(ringside_linking PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(ringside_linking PRIVATE -ffunction-sections)
target_link_libraries(ringside_linking PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(ringside_linking PROPERTIES POSITION_INDEPENDENT_CODE ON)

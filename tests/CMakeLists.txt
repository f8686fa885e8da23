find_package(GTest REQUIRED)

ringside_add_subfolders()

# What the short run of tests/sanitize.sh needs.
add_custom_target(sanitized)
add_dependencies(sanitized ringside_program)
get_directory_property(folders SUBDIRECTORIES)
list(FILTER folders INCLUDE REGEX "/(client|cuda|fuzz|ingest|programs)$")
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(sanitized ${targets})
  endif()
endforeach()

# What an install holds besides the targets, which their own folders install.

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ringside-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ringside NAMESPACE ringside:: FILE ringside-config.cmake
        DESTINATION lib/cmake/ringside)
install(FILES ${PROJECT_BINARY_DIR}/ringside-config-version.cmake DESTINATION lib/cmake/ringside)

get_target_property(static_link_options ringside_static INTERFACE_LINK_OPTIONS)
list(TRANSFORM static_link_options REPLACE "^LINKER:" "-Wl,")
list(JOIN static_link_options " " static_link_options)
configure_file(${CMAKE_CURRENT_LIST_DIR}/ringside.pc.in ringside.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ringside.pc DESTINATION lib/pkgconfig)

if(NOT TARGET ringside_program)
  return()
endif()

add_custom_command(
  OUTPUT ringside.1 ringside.bash
  COMMAND ringside_program manual > ringside.1
  COMMAND ringside_program completion > ringside.bash
  DEPENDS ringside_program)
add_custom_target(reference ALL DEPENDS ringside.1 ringside.bash)
install(FILES ${PROJECT_BINARY_DIR}/ringside.1 DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/ringside.bash RENAME ringside
        DESTINATION share/bash-completion/completions)

# systemd searches these under /usr and /usr/local, and the user's units also under ~/.local.
install(DIRECTORY deploy/systemd/system DESTINATION lib/systemd)
install(DIRECTORY deploy/systemd/user DESTINATION share/systemd)
install(FILES deploy/systemd/sysusers.conf RENAME ringside.conf DESTINATION lib/sysusers.d)
install(FILES deploy/ringside.toml DESTINATION share/ringside)
install(PROGRAMS deploy/ringside-cert DESTINATION bin)
install(DIRECTORY deploy/dashboards DESTINATION share/ringside)
install(DIRECTORY docs/ DESTINATION share/doc/ringside)

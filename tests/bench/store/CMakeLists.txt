foreach(program fleet_load history store_bench)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE ringside_export)
endforeach()

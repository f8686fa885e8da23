find_package(Boost 1.81 CONFIG REQUIRED)

ringside_library(export ringside_store ringside_services)
target_link_libraries(ringside_export PRIVATE Boost::headers)

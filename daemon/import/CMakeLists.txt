# Boost.JSON, as headers: it parses a stream piece by piece, so no file is ever whole in memory.
find_package(Boost 1.81 CONFIG REQUIRED)

ringside_library(import ringside_stats ringside_recorder ringside::zlib)
target_link_libraries(ringside_import PRIVATE Boost::headers)
target_compile_definitions(ringside_import PRIVATE BOOST_JSON_NO_LIB)

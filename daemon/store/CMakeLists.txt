set(sqlite_EXTRA_LIBRARIES SQLiteCpp)
ringside_static_dependency(sqlite sqlite3)

ringside_library(store ringside_model ringside::re2 ringside::spdlog ringside::sqlite)

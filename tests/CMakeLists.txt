find_package(GTest REQUIRED)

ringside_add_subfolders()

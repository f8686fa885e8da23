ringside_add_subfolders()

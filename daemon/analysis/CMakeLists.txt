ringside_library(analysis ringside_store ringside::re2)

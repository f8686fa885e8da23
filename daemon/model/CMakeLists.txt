ringside_library(model ringside_proto ringside::absl)

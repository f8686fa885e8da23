ringside_library(api ringside_analysis ringside_services ringside::spdlog)

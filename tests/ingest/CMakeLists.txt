ringside_unit_test(ingest ringside_ingest ${CMAKE_DL_LIBS})

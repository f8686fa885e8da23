find_package(rapidcheck REQUIRED)

ringside_unit_test(model ringside_model rapidcheck)

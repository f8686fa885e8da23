ringside_unit_test(cli ringside_cli)

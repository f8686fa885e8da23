ringside_fuzzer(handshake RUNS 2000 LINK ringside_ingest)
ringside_fuzzer(mapping RUNS 800 LINK ringside_ingest)
ringside_fuzzer(inbox RUNS 1500 LINK ringside_store)
ringside_fuzzer(import RUNS 1500 LINK ringside_analysis ringside_import)

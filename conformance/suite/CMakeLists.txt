target_sources(bittrue_conformance PRIVATE case.cc c_arrays.cc)

if(BITTRUE_TESTS)
  add_library(bittrue::suite_make ALIAS bittrue_conformance)
  bittrue_test(suite_make SOURCES case_test.cc LINK bittrue::testing)
endif()

target_sources(bittrue_conformance PRIVATE
  inspection.cc net_traces.cc source_traces.cc trace_pairs.cc trace_set.cc ../compare/against.cc)

if(BITTRUE_TESTS)
  add_library(bittrue::c7x ALIAS bittrue_conformance)
  bittrue_test(c7x SOURCES c7x_test.cc LINK bittrue::testing)
endif()

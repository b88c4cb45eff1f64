target_sources(bittrue_conformance PRIVATE ../device/device.cc bisect.cc extract.cc reports.cc)

if(BITTRUE_TESTS)
  add_library(bittrue::narrow ALIAS bittrue_conformance)
  bittrue_test(narrow SOURCES extract_test.cc LINK bittrue::testing)
endif()

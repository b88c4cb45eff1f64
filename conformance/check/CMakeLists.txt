target_sources(bittrue_conformance PRIVATE check.cc)
target_sources(bittrue_conformance PRIVATE
  accumulators.cc ethosu.cc graph_rules.cc micro.cc node.cc quantization_rules.cc runtime_version.cc
  shape_rules.cc text.cc tidl.cc vela_limits.cc vela_placement.cc)

add_library(bittrue::check ALIAS bittrue_conformance)
bittrue_test(check SOURCES check_test.cc LINK bittrue::testing)
target_sources(bittrue_conformance PRIVATE c7x_folder.cc c7x_log.cc c7x_nets.cc c7x_partition.cc)

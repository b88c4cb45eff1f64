bittrue_library(quant
  SOURCES element_type.cc fixed_point.cc fixed_scale.cc multiplier.cc tensor.cc
  PUBLIC bittrue::base)

bittrue_test(quant SOURCES fixed_point_test.cc multiplier_test.cc
  LINK bittrue::quant)

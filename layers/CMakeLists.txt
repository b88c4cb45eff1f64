bittrue_library(layers
  SOURCES
    activations.cc instruction_set.cc kernel.cc prepare.cc walk.cc
    planar.cc planar_convolution.cc ssd.cc
    reference/convolution.cc reference/detection.cc reference/elementwise.cc reference/movement.cc
    reference/normalization.cc reference/pooling.cc reference/recurrent.cc reference/reduction.cc
    reference/resize.cc reference/unary.cc
    simd/band.cc simd/convolution_driver.cc simd/packing.cc simd/row_drivers.cc
  PUBLIC bittrue::quant
  PRIVATE xsimd)

add_library(bittrue_float_layers OBJECT float_layers.cc)
target_link_libraries(bittrue_float_layers PRIVATE bittrue::quant Eigen3::Eigen)
target_sources(bittrue_layers PRIVATE $<TARGET_OBJECTS:bittrue_float_layers>)

# Only these files may use wider instructions.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(bittrue_layers PRIVATE simd/sse41.cc simd/avx2.cc)
  set_source_files_properties(simd/sse41.cc PROPERTIES COMPILE_OPTIONS -msse4.1)
  set_source_files_properties(simd/avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(bittrue_layers PRIVATE simd/neon.cc)
endif()

bittrue_test(layers SOURCES planar_test.cc prepare_test.cc
  LINK bittrue::layers)

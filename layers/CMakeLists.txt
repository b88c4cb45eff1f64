bittrue_library(layers
  SOURCES
    activations.cc kernel.cc matrix_product.cc planar.cc ssd.cc transposition.cc walk.cc workers.cc
    reference/checked.cc reference/convolution.cc reference/detection.cc reference/dynamic_range.cc
    reference/elementwise.cc reference/interpolation.cc reference/movement.cc
    reference/normalization.cc reference/pooling.cc reference/recurrent.cc reference/reduction.cc
    reference/resize.cc reference/unary.cc
    simd/band.cc simd/convolution_driver.cc simd/elementwise_driver.cc simd/folding.cc
    simd/instruction_set.cc simd/packing.cc simd/planar_convolution.cc simd/prepare.cc
    simd/recurrent_driver.cc simd/row_drivers.cc simd/stacks.cc simd/weight_packing.cc
    simd/float_driver.cc simd/real_values.cc
  UNITS "reference|simd"
  PUBLIC bittrue::quant
  PRIVATE Eigen3::Eigen Threads::Threads xsimd)
# A unit of its own, since Eigen's headers are slow to parse.
target_sources(bittrue_layers PRIVATE float_layers.cc)

# Only these files may use wider instructions. They are optimised in every build: a function of
# xsimd that stayed out of line could be linked in its wider form for a narrower set.
function(bittrue_instruction_set name)
  target_sources(bittrue_layers PRIVATE simd/sets/${name}.cc)
  set_source_files_properties(simd/sets/${name}.cc PROPERTIES COMPILE_OPTIONS "-O3;${ARGN}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC 12 warns of the undefined vectors in its own AVX-512 header (bug 105593).
  set(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
      "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>" "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
  bittrue_instruction_set(sse41 -msse4.1)
  bittrue_instruction_set(avx2 -mavx2)
  bittrue_instruction_set(avx_vnni -mavx2 -mavxvnni)
  bittrue_instruction_set(avx512 ${avx512})
  bittrue_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  bittrue_instruction_set(neon)
  bittrue_instruction_set(neon_dot -march=armv8.2-a+dotprod)
endif()

bittrue_test(layers SOURCES convolution_test.cc planar_test.cc prepare_test.cc
  float_layers_test.cc real_values_test.cc
  LINK bittrue::layers)

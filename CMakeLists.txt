cmake_minimum_required(VERSION 3.25)
project(bittrue VERSION 0.1.0 LANGUAGES CXX)

option(BITTRUE_TESTS "Build the tests" ON)
option(BITTRUE_BENCHMARKS "Build the benchmarks" ON)
option(BITTRUE_KERNELS_ONLY "Stop at layers/, to test kernels in a cross build" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A fused multiply-add would change float results in the last bit.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC bug 105329: a false alarm inside std::string.
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Without these, ccache would pass over precompiled headers, and preprocess every miss twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
      "${CCACHE}")
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
enable_testing()

add_subdirectory(base)
add_subdirectory(quant)
add_subdirectory(layers)
if(BITTRUE_KERNELS_ONLY)
  return()
endif()
if(BITTRUE_TESTS)
  add_subdirectory(testing)
endif()
add_subdirectory(formats)
add_subdirectory(sim)
add_subdirectory(conformance)
add_subdirectory(tools/cli)
if(BITTRUE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

cmake_minimum_required(VERSION 3.25)
project(bittrue VERSION 0.2.0 LANGUAGES CXX)

option(BITTRUE_TESTS "Build the tests" ON)
option(BITTRUE_BENCHMARKS "Build the benchmarks" ON)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
option(BITTRUE_PYTHON "Build the Python module" OFF)
option(BITTRUE_FUZZ "Build the fuzzer, with Clang and the sanitizers" OFF)
option(BITTRUE_QUICK_START "Link libraries into the program, so that it starts sooner" ON)
option(BITTRUE_KERNELS_ONLY "Stop at layers/, to test kernels in a cross build" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# A fused multiply-add would change float results in the last bit.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms: inside std::string (GCC bug 105329), and on each source that a unit includes.
  add_compile_options(-Wno-restrict -Wno-subobject-linkage)
endif()

# GCC then seldom stops to collect its garbage.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)

# A hint to unroll may go unheeded, as under the sanitizers.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, checkouts and package builds share the cache. The rest lets it cache units
  # that use precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
    CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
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
  add_subdirectory(base/testing)
  add_subdirectory(tools/tests)
endif()
add_subdirectory(formats)
add_subdirectory(sim)
add_subdirectory(conformance)
add_subdirectory(tools/api/commands)
add_subdirectory(tools/api)
add_subdirectory(tools/cli)
add_subdirectory(tools/docs)
add_subdirectory(tools/vectors)
if(BITTRUE_PYTHON)
  add_subdirectory(tools/python)
endif()
include(cmake/install.cmake)
if(BITTRUE_FUZZ)
  add_subdirectory(tools/fuzz)
endif()
if(BITTRUE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

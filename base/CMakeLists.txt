set(sources cleanup.cc error.cc files.cc limits.cc lines.cc process.cc text.cc)
if(BITTRUE_KERNELS_ONLY)
  bittrue_library(base SOURCES ${sources} PUBLIC fmt::fmt)
  return()
endif()
bittrue_library(base
  SOURCES ${sources} hash.cc manifest.cc output_folder.cc output_guard.cc parallel.cc unicode.cc
  HOT lines text unicode
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::libutf8proc PkgConfig::libxxhash Threads::Threads ZLIB::ZLIB)
bittrue_test(base SOURCES lines_test.cc output_folder_test.cc parallel_test.cc text_test.cc
  LINK bittrue::testing)

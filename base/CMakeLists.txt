bittrue_library(base
  SOURCES cleanup.cc error.cc files.cc limits.cc lines.cc process.cc text.cc
  PUBLIC fmt::fmt)
if(NOT BITTRUE_KERNELS_ONLY)
  target_sources(bittrue_base PRIVATE hash.cc manifest.cc output_folder.cc output_guard.cc
    parallel.cc unicode.cc)
  target_link_libraries(bittrue_base PRIVATE OpenSSL::Crypto PkgConfig::libutf8proc
    Threads::Threads ZLIB::ZLIB)
  bittrue_test(base SOURCES lines_test.cc output_folder_test.cc parallel_test.cc text_test.cc
    LINK bittrue::testing)
endif()

bittrue_find_sources()
bittrue_library(sim SOURCES ${sources} PUBLIC bittrue::formats bittrue::layers PRIVATE Threads::Threads)
bittrue_test(sim SOURCES ${tests} LINK bittrue::sim bittrue::testing PkgConfig::stb)

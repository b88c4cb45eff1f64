add_executable(bittrue_benchmarks kernels.cc main.cc)
target_link_libraries(bittrue_benchmarks PRIVATE bittrue::sim benchmark::benchmark)

add_executable(bittrue_benchmarks kernels.cc limit.cc main.cc profile.cc)
target_link_libraries(bittrue_benchmarks PRIVATE bittrue::sim benchmark::benchmark)

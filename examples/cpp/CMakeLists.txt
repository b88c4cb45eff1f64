cmake_minimum_required(VERSION 3.16)
project(board_tools CXX)

find_package(bittrue 0.1 REQUIRED)

add_executable(print_layers print_layers.cc)
target_link_libraries(print_layers PRIVATE bittrue::sim)

add_executable(judge_device judge_device.cc)
target_link_libraries(judge_device PRIVATE bittrue::conformance)

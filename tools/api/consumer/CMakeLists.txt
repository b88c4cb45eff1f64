# A project of its own, which consumer_test.py builds against the installed library.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror
                    -Wno-missing-field-initializers)
add_subdirectory(../../../examples/cpp examples)

find_package(bittrue REQUIRED)
get_target_property(include_folder bittrue::library INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB headers RELATIVE "${include_folder}" "${include_folder}/bittrue/*.h")
foreach(header IN LISTS headers)
  file(WRITE "${PROJECT_BINARY_DIR}/${header}.cc" "#include <${header}>\n")
  list(APPEND headers_alone "${PROJECT_BINARY_DIR}/${header}.cc")
endforeach()

add_executable(calls calls.cc ${headers_alone})
target_link_libraries(calls PRIVATE bittrue::conformance)

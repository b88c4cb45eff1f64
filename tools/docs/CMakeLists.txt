if(NOT BITTRUE_TESTS)
  return()
endif()

add_executable(operator_table operator_table.cc)
target_link_libraries(operator_table PRIVATE bittrue::conformance)
target_compile_options(operator_table PRIVATE -O0)

find_package(Python3 REQUIRED)
foreach(test IN ITEMS manual layering)
  add_test(NAME ${test} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
endforeach()
set_tests_properties(manual PROPERTIES ENVIRONMENT
  "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>;BITTRUE_OPERATOR_TABLE=$<TARGET_FILE:operator_table>")

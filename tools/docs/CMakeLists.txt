if(NOT BITTRUE_TESTS)
  return()
endif()

foreach(table IN ITEMS operator_table python_options vela_table)
  add_executable(${table} ${table}.cc)
  target_link_libraries(${table} PRIVATE bittrue::commands)
  target_compile_options(${table} PRIVATE -O0)
endforeach()

find_package(Python3 REQUIRED)
foreach(test IN ITEMS manual layering)
  add_test(NAME ${test} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
endforeach()
set_tests_properties(manual PROPERTIES ENVIRONMENT
  "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>;BITTRUE_TABLES=$<TARGET_FILE_DIR:operator_table>")

if(BITTRUE_TESTS)
  find_package(Python3 REQUIRED)
  add_test(NAME vectors_crash
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/crash_test.py")
endif()

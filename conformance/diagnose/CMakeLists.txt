target_sources(bittrue_conformance PRIVATE
  diagnosis.cc faults.cc mutants.cc replay.cc)
target_sources(bittrue_conformance PRIVATE
  diagnose.cc effects.cc explain.cc patterns.cc search.cc
  ../report/diagnosis_text.cc ../report/explanation.cc)

if(BITTRUE_TESTS)
  add_executable(diagnose_test diagnose_test.cc)
  target_link_libraries(diagnose_test PRIVATE bittrue::conformance bittrue::testing
    nlohmann_json::nlohmann_json GTest::gmock_main)
  target_compile_options(diagnose_test PRIVATE -O0)
  add_test(NAME diagnose COMMAND diagnose_test --gtest_brief=1)
endif()

target_sources(bittrue_conformance PRIVATE
  diagnosis.cc faults.cc mutants.cc replay.cc)
target_sources(bittrue_conformance PRIVATE
  diagnose.cc effects.cc explain.cc patterns.cc search.cc
  ../report/diagnosis_text.cc ../report/explanation.cc)

target_sources(bittrue_conformance PRIVATE
  diagnosis.cc faults.cc mutants.cc replay.cc)

target_sources(bittrue_conformance PRIVATE inspection.cc)

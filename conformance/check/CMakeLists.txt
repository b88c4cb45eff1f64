target_sources(bittrue_conformance PRIVATE check.cc)

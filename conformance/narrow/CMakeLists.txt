target_sources(bittrue_conformance PRIVATE ../device/device.cc bisect.cc extract.cc reports.cc)

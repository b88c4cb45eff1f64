target_sources(bittrue_conformance PRIVATE
  accuracy.cc dataset.cc flow.cc json.cc labels.cc loss.cc pairing.cc predictions.cc ranking.cc
  report.cc)
target_link_libraries(bittrue_conformance PRIVATE Threads::Threads)

add_library(bittrue::accuracy ALIAS bittrue_conformance)
bittrue_test(accuracy SOURCES accuracy_test.cc labels_test.cc LINK bittrue::testing)

target_sources(bittrue_conformance PRIVATE
  drafts.cc frames.cc make.cc recipes_elementwise.cc recipes_layout.cc recipes_weighted.cc sketch.cc
  steering.cc suite_folder.cc tidl_drafts.cc tie_search.cc vela.cc)

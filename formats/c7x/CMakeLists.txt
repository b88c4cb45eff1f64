target_sources(bittrue_formats PRIVATE
  descriptor.cc folder.cc net.cc releases.cc subgraph.cc text_files.cc traces.cc)

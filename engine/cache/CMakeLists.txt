# Nodes and workers both write to the cache, so the engine and the transport both link this.
troupe_library(troupe_cache)
target_link_libraries(troupe_cache PRIVATE troupe_config spdlog::spdlog)

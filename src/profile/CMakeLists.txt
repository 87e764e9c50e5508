find_library(XXHASH_LIBRARY xxhash REQUIRED)

triga_module(profile USES backend permute LIBRARIES nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
target_compile_definitions(triga_profile PRIVATE TRIGA_RELEASE="${PROJECT_VERSION}")

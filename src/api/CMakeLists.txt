triga_module(api USES backend_registry exec format partition passes_canonical planner reference)
target_compile_definitions(triga_api PRIVATE TRIGA_VERSION="${PROJECT_VERSION}")

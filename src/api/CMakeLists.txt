triga_module(api USES backend_registry exec format partition passes planner reference)
target_compile_definitions(triga_api PRIVATE TRIGA_VERSION="${PROJECT_VERSION}")

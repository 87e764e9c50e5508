triga_module(planner USES explain tune LIBRARIES nlohmann_json::nlohmann_json)

triga_test(plan USES planner LIBRARIES nlohmann_json::nlohmann_json)

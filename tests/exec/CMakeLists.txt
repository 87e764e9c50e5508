triga_test(exec USES planner test_simulated LIBRARIES nlohmann_json::nlohmann_json)

triga_test(exec USES plan test_simulated LIBRARIES nlohmann_json::nlohmann_json)

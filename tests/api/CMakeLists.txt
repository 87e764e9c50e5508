triga_test(api USES api test_kernel_harness test_model_writer test_simulated LIBRARIES nlohmann_json::nlohmann_json)

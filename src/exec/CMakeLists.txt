triga_module(exec USES backend permute LIBRARIES nlohmann_json::nlohmann_json)

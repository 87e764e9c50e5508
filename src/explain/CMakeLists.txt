triga_module(explain USES tune LIBRARIES nlohmann_json::nlohmann_json)
file(GLOB page CONFIGURE_DEPENDS page/*)
triga_embed(triga_explain ${page})

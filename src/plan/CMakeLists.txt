triga_module(plan USES exec profile sched LIBRARIES nlohmann_json::nlohmann_json)
file(GLOB page CONFIGURE_DEPENDS page/*)
triga_embed(triga_plan ${page})

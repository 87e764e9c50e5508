triga_module(passes USES ir reference)
add_subdirectory(canonical)

triga_module(tune USES plan reference)

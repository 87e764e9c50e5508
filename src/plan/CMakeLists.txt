triga_module(plan USES exec profile sched)

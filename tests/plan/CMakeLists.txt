triga_test(plan USES planner)

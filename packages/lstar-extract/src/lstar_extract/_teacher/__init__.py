"""What stands between a learner and the model: calls, answers, budgets and held-out words."""

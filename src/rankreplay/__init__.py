"""Will the new ranking or auction model win its A/B test? Replay the log and see."""

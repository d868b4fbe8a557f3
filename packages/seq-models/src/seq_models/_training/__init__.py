"""The trainer: a curriculum loop over groups of runs, and three ways for a group to take a step."""

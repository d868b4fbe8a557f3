"""The trainer: a curriculum loop over groups of runs, and two ways for a group to take a step."""

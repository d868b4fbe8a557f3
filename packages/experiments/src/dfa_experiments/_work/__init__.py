"""Work that runs and studies share: the trainings."""

"""From a config and a study to the cells that a run must fill, each with a stable identity."""

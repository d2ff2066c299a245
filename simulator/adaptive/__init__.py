"""Let the results so far decide what a run computes next: for `precision`, and for `crossing`."""

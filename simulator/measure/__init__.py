"""From stored replicates to measures with their Monte Carlo errors, and to verdicts on claims."""

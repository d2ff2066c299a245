"""From stored replicates to the files of a results folder."""

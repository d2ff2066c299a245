"""The results folder: immutable Parquet parts, and the view of them that the current config asks for."""

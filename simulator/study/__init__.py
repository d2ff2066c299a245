"""The user's code: loading it, reading its signatures, and telling when it has changed."""

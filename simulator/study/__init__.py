"""The user's code: loading it, reading its signatures, copying its data, and telling when it has changed."""

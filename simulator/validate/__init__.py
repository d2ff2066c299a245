"""Finding the mistakes in a config that only its study can show, before any work is done."""

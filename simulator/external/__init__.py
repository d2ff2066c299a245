"""Tables that other programs wrote: reading them, and summarising them as results."""

"""Showing a summary: sentences, tables, figures and the page. No statistics are computed here."""

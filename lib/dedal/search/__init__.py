"""Searching a database of proteins for homologs."""

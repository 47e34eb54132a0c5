"""The Haiku model and its weights."""

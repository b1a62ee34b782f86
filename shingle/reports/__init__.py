"""Results as people and programs read them. Names and tags stay text in every format."""

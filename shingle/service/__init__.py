"""A read-only HTTP service for one catalogue. It needs the extra `serve`."""

"""Small games for studying populations: search, invention, copying and cooperation."""

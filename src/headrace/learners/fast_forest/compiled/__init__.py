"""The code that numba compiles. Its only entry point is `loop.run`, and it allocates nothing."""

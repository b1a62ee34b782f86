"""Development programs: the fixture composer, the benchmark, and the fitting of defaults."""

"""What the package takes from the machine and the process: a cache folder, a terminal, torch."""

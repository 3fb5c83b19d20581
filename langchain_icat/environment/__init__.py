"""What the package takes from the machine: a cache folder and a terminal."""

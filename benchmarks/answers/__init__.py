"""Whether better examples give better answers, measured with a real model."""

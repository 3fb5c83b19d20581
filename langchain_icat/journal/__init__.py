"""Make many requests so that none is lost or paid for twice."""

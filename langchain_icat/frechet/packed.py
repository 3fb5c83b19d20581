"""FORWARDER"""

from langchain_icat.frechet.gaussian import PackedGaussian as PackedGaussian

"""FORWARDER"""

from langchain_icat.agents.tool_and_node import create_icat_node as create_icat_node

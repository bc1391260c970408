"""Immutable, validated graphs."""

from pgfs.graphs.network import Network, load_network
from pgfs.io.networks.nodes import Utility, VariableInfo
from pgfs.io.networks.noisy import NoisyMax, NoisyOr

__all__ = ["Network", "NoisyMax", "NoisyOr", "Utility", "VariableInfo", "load_network"]

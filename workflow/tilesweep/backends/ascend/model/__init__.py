"""The cost model of Ascend's chips."""

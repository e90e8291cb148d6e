"""Minimisation of Poisson likelihoods: the search, the profile, and what they are built on.

Imports run one way: objective < derivatives < feasibility < linear < local, subdivision < grid <
search < profile < integral.
"""

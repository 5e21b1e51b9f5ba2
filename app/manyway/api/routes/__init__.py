"""Manyway's own endpoints, one module for each resource."""

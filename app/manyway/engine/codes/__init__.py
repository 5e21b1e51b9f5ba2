"""Codebooks that split classes into binary problems, and decoders that put the answers together."""

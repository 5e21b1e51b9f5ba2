"""The families of learners. `family.py` says what one provides, and `registry.py` lists them."""

"""Leakage: what makes a held-out score promise more than new rows will give.

A column may give the target away (`leak.py`, `identity.py`), rows may come in groups (`related.py`), they may
follow time (`order.py`), and nearby rows may be alike (`place.py`). Each of those modules has quick tests for
signs of its kind. `search.py` then scores the table again with the leakage avoided, and compares.
"""

"""File formats, atomic writes, and conversions between Arrow and NumPy."""

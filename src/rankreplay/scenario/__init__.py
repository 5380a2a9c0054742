"""The scenario file: its schema, its expressions and the models it names."""

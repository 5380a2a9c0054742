"""A small vocabulary of charts, drawn as SVG."""

"""The chance of a click on any placement: the position curve, the history rule, fitted models."""

"""Experiments by hand: points that are suggested, told, corrected and added in any order."""

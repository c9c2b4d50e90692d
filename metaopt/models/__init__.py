"""Models of a problem's outputs, for operators that look before they evaluate."""

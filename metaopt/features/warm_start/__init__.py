"""A warm start: earlier evaluations, read in any of their forms, judged anew, and taken in at no cost."""

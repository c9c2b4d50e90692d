"""Independent processes that share one run. One leads: it runs the strategy. All evaluate the points that it records.

So the run is the one that workers would give. Whoever is free when the leader dies takes over, by resuming.
"""

"""`block` for the blocks that run on a table and are set beside float: the learning machines, and pulses."""

"""From graded runs to rates, intervals and comparisons."""

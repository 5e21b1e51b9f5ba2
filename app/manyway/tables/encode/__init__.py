"""From parsed columns to the features that a learner sees."""

"""The minimax privacy filter (Hamm 2017): features that tell the target, and little of a private label."""

"""What every other layer builds on.

Terms used throughout the package:

query
    The rows that are ranked against each other.
offsets
    Query ``q`` owns rows ``offsets[q]:offsets[q + 1]``, once rows are in query order.
rank
    A row's standing in its query by descending score, from 1. Its *place* is the same from 0.
margin
    In a pair, the winner's score minus the loser's.
gain
    The worth of a label, ``2**label - 1`` by default.
discount
    The worth of a rank, ``1 / log2(1 + rank)``.
"""

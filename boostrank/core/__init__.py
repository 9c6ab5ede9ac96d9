"""What every other layer builds on.

Terms used throughout the package:

query
    The rows that are ranked against each other.
offsets
    Query ``q`` owns rows ``offsets[q]:offsets[q + 1]``, once rows are in query order.
rank
    Where a row comes in its query, by descending score, from 1. Its *place* is its rank minus 1.
position
    The rank at which a row was shown to a user.
margin
    In a pair, the winner's score minus the loser's.
gain
    What a label counts for, ``2**label - 1`` by default.
discount
    What a rank counts for, ``1 / log2(1 + rank)``.
propensity
    The chance that a user looks at a position.
"""

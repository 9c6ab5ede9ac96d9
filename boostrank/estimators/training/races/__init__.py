"""What a fit does about races: it refuses finishing places, and calibrates the chances of winning.

`labels` says how much the labels look like the results of races. From that, `calibration` decides
which races `held_out` is to score, and `softmax` fits the link that turns scores into chances.
`outcome` is what the model keeps: that link, or why it has none.
"""

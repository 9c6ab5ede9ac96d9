"""Files in the LETOR, SVMlight and RankLib formats."""

"""How a model reads each text feature: as categories, by target statistics, or not at all."""

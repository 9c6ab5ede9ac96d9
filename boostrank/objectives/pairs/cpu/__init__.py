"""The CPU's drivers of the pair objectives. They visit pairs, and hold no formula."""

"""What a comparison found: its tests, its verdict, the queries that lost, and its report."""

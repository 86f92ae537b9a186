"""What each metered link has carried this month, and the end of its use at the budget."""

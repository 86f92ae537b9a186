"""What is learned: states, action values and demand for items."""

"""What features cost: price lists, and their form for the loop."""
